// The call stacks of allocations and frees, each kept once for as long as an object refers to it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "os/lock.h"
#include "scan/scratch.h"
#include "site/site.h"
#include "support/sparse_array.h"

namespace cling::guard {

// Zero is none.
using StackId = uint32_t;
inline constexpr unsigned kStackIdBits = 20;

class StoredStacks {
 public:
  static constexpr size_t kDepth = 16;

  // Stores the program's current stack together with `site`, and counts one reference to it. None
  // if there is no room. It may take the site lock.
  StackId add_current(Site site = Site());
  // These two accept none. The first counts one more reference, and returns `id`.
  StackId share(StackId id);
  void drop(StackId id);

  // These two take no lock, and need a reference. None has no frames and no site.
  std::span<const uintptr_t> frames(StackId id) const;
  Site site(StackId id) const { return id == 0 ? Site() : entries_[id].site; }

  // Only the meta-heap's lock is taken under it.
  os::Lock& lock() { return lock_; }

 private:
  // Ends with zeroes.
  using Frames = std::array<uintptr_t, kDepth>;
  struct Entry {
    Frames frames;
    Site site;
    uint32_t hash;
    // The next with the same head, or the next unused one.
    StackId next;
    uint32_t references;
  };

  StackId add(const Frames& frames, Site site, uint32_t hash);
  StackId take_unused();
  void grow_heads();
  StackId& head_for(uint32_t hash) { return heads_[hash & (heads_.size() - 1)]; }

  os::Lock lock_;
  SparseArray<Entry, size_t{1} << kStackIdBits> entries_;
  scan::Scratch<StackId> heads_;
  StackId unused_ = 0;
  StackId highest_ = 0;
};

extern constinit StoredStacks stored_stacks;

}  // namespace cling::guard
