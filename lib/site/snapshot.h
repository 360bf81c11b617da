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
  Snapshot(const Call& call, size_t count);
  std::span<const uint64_t> words() const {
    return {reinterpret_cast<const uint64_t*>(this + 1), count_};
  }

  const Prefix first_;
  const SizeArgument argument_;
  // So many words follow.
  const uint8_t count_;
};

}  // namespace cling::site
