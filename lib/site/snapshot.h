// A call that is put by, so that its site can be learned later or never.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "site/frame.h"
#include "site/routes.h"
#include "site/site.h"

namespace cling::site {

// A live call to an allocation function, as resolve() takes it.
struct Call {
  Frame caller;
  size_t size;
  SizeArgument argument;
  Prefix first;
};

// What the top of a call's stack says about its chain. It keeps only the words that could point
// into a module or into that part of the stack.
class alignas(uint64_t) Snapshot {
 public:
  // Notes where the modules are that can never be unloaded. Call it before the first dlopen.
  static void prepare();

  // Whether a snapshot could hold the chain as far as the frame `outer`. False also if the code
  // could be gone when it is needed, or the stack cannot be read.
  static bool can_take(const Call& call, Frame outer);

  // For such a call. Null if the meta-heap is exhausted. Calls from one place often share a
  // snapshot, whatever their sizes.
  static const Snapshot* take(const Call& call);

  // The site that the call has at this size. If its chain leads beyond the snapshot, a site that
  // only this snapshot and `number` have. As resolve(), it takes the site lock and may give no
  // site.
  Site resolve(size_t size, uint16_t number) const;

 private:
  static constexpr size_t kWord = sizeof(uintptr_t);
  // The frames of a chain's wrappers nearly always fit, and that of its site need not.
  static constexpr size_t kWindow = 512;
  // The window, behind the frame pointer and the return address of the call itself.
  static constexpr size_t kLength = (Frame::kRecordSize + kWindow) / kWord;

  // A kept word has its index above its value. One that points into the window has the offset
  // there.
  static constexpr unsigned kIndexShift = 56;
  static constexpr uint64_t kIsOffset = uint64_t{1} << (kIndexShift - 1);

  Snapshot(const Call& call, size_t count);
  std::span<const uint64_t> words() const {
    return {reinterpret_cast<const uint64_t*>(this + 1), count_};
  }

  // Puts the words back in their places in `stack`, which is zeroed, and gives the part that they
  // come from.
  Extent unpack(std::span<uintptr_t> stack) const {
    const Extent window = Extent::at(address_of(stack.data()) + Frame::kRecordSize, kWindow);
    for (const uint64_t word : words()) {
      const uintptr_t value = word & (kIsOffset - 1);
      stack[word >> kIndexShift] = (word & kIsOffset) != 0 ? window.begin + value : value;
    }
    return {address_of(stack.data()), window.end};
  }

  const Prefix first_;
  const SizeArgument argument_;
  // So many words follow.
  const uint8_t count_;
};

}  // namespace cling::site
