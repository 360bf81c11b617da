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

// What the top of a call's stack says about its chain. Only words that point into code or into that
// part of the stack are kept, so it holds none of the program's data.
class alignas(uint64_t) Snapshot {
 public:
  // Notes where the modules are that can never be unloaded. Call it before the first dlopen.
  static void prepare();

  // Null if the code or the stack could be gone when it is needed, or the meta-heap is exhausted.
  // Calls from one place often share a snapshot, whatever their sizes.
  static const Snapshot* take(const Call& call);

  // The site that the call has at this size. If its chain leads beyond the snapshot, a site that is
  // `object`'s alone. As resolve(), it takes the site lock and may give no site.
  Site resolve(size_t size, uintptr_t object) const;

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
