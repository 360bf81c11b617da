// From any address to the descriptor of its bucket, with no lock.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "heap/bucket.h"
#include "os/lock.h"
#include "os/processor.h"

namespace cling::heap {

// The descriptors of one block's starter runs lie this far apart.
inline constexpr size_t kStarterStride = 128;

// What huge_pages.h notes about each frame: the aligned addresses of one huge page.
enum FrameMark : uint8_t {
  kMayBeHuge = 1,
  // It is in a stretch of one range that has MADV_HUGEPAGE, and it is the first frame of that.
  kIsAdvised = 2,
  kStartsStretch = 4,
  // A move of pages has left a boundary between mappings at its start.
  kIsSeam = 8,
  // A big range starts here, and has not been sampled since it got its pages.
  kAwaitsSample = 16,
  // A split has freed the parts of its huge page that were still zero.
  kWasSplit = 32,
};

// A two-level table with one entry for each block. An entry never changes its meaning for a live
// object. Threads may write the entries of different blocks at once.
//
// The root is read-only, but for the moment in which it gets another entry.
class BlockMap {
 public:
  // Maps the root, unless it is there. False if memory is exhausted.
  bool start();

  // Null outside the heap. Bits above the 47th are ignored, and a starter run that is not carved
  // yet has no slots, so the caller still checks the address against the bucket.
  [[gnu::always_inline]] Bucket* find(uintptr_t address) const {
    // Pairs with the stores that publish a leaf and a descriptor.
    return look_up<std::memory_order_acquire>(address);
  }

  // For an address that is known to be in a bucket.
  Bucket& at(uintptr_t address) const {
    Bucket* bucket = find(address);
    if (bucket == nullptr) __builtin_unreachable();
    return *bucket;
  }

  // As find(), for an object that the caller holds or is about to be accused of not holding.
  //
  // Relaxed: leaves and descriptors start as zeroes, and only a holder of a heap's lock names it in
  // one, so the caller has seen all of any that it owns. Whoever gave the caller its object, or
  // freed that before, has also shown it the entry, the descriptor and any clearing of fast_owner.
  // On Arm an acquiring load would wait for the releasing store that ended the last free.
  [[gnu::always_inline]] Bucket* find_unordered(uintptr_t address) const {
    return look_up<std::memory_order_relaxed>(address);
  }
  // `heap` is the caller's.
  [[gnu::always_inline]] static bool is_owned(const Bucket& bucket, const ThreadHeap* const& heap) {
    return bucket.fast_owner.load(std::memory_order_relaxed) == heap;
  }

  // Makes the leaves for `extent`. False if memory is exhausted.
  [[nodiscard]] bool cover(Extent extent, const os::Hold& of_meta_heap);

  // For blocks that are covered. Descriptors are aligned to 64 bytes.
  void assign(Extent blocks, Bucket* bucket);
  void assign_starters(uintptr_t block, unsigned run_shift, void* descriptors);
  void clear(Extent blocks);
  // A claimed block has no bucket and no data, and is not clear either.
  void claim(Extent blocks);
  bool is_clear(uintptr_t block) const { return entry_for(block) == 0; }
  bool is_claimed(uintptr_t block) const { return entry_for(block) == kNoBucket; }

  // For the frame that holds `address`. Each returns whether it had the mark, and an address that
  // is not covered never has.
  bool is_marked(uintptr_t address, FrameMark mark) const;
  bool mark(uintptr_t address, FrameMark mark);
  bool unmark(uintptr_t address, FrameMark mark);

 private:
  // An entry holds a shift in its low bits, so that the same arithmetic, with no branch, picks one
  // of a block's starter runs or a whole bucket. The rest is a descriptor's address, less what
  // that arithmetic adds for the start of the block.
  using Entry = std::atomic<uintptr_t>;
  static constexpr uintptr_t kShiftMask = 63;
  // An entry with this bit leads to no bucket.
  static constexpr uintptr_t kNoBucket = uintptr_t{1} << 63;
  // This makes the root and one leaf as small as they can be, which mlockall counts in full.
  static constexpr unsigned kLeafShift = 30;
  static constexpr size_t kLeafLength = size_t{1} << (kLeafShift - kBlockShift);
  static constexpr size_t kRootLength = size_t{1} << (os::kAddressBits - kLeafShift);
  static_assert(kLeafLength <= kRootLength);
  static constexpr unsigned kWholeBucketShift = 16;

  struct Leaf {
    std::array<Entry, kLeafLength> entries;
    std::array<std::atomic<uint8_t>, (size_t{1} << kLeafShift) / os::kHugePageSize> marks;
  };

  static size_t run_offset(uintptr_t address, unsigned shift) {
    return (size_t{static_cast<uint16_t>(address)} >> shift) * kStarterStride;
  }
  static size_t root_index(uintptr_t address) { return (address >> kLeafShift) % kRootLength; }
  static size_t leaf_index(uintptr_t address) {
    auto shifted = static_cast<uint32_t>(address << (32 - kLeafShift));
    // Otherwise the compiler makes a shift and a mask of it, which is one instruction more.
    asm("" : "+r"(shifted));
    return shifted >> (32 - kLeafShift + kBlockShift);
  }
  template <std::memory_order kOrder = std::memory_order_seq_cst>
  [[gnu::always_inline]] Entry& entry_for(uintptr_t address) const {
    address &= address_mask_;
    const size_t index = leaf_index(address);
    // Otherwise the compiler shifts the address first, and needs a copy of it.
    asm("" : "+r"(address) : "r"(index));
    const size_t distance = root_[address >> kLeafShift].load(kOrder);
    Entry* leaf = pointer_to<Entry>(address_of(root_) + distance * sizeof(Entry));
    // Otherwise the compiler regroups the sum, into one instruction more.
    asm("" : "+r"(leaf));
    return leaf[index];
  }
  template <std::memory_order kOrder>
  [[gnu::always_inline]] Bucket* look_up(uintptr_t address) const {
    const uintptr_t entry = entry_for<kOrder>(address).load(kOrder);
    if (static_cast<intptr_t>(entry) <= 0) [[unlikely]]
      return nullptr;
    const uintptr_t descriptor = (entry & ~kShiftMask) + run_offset(address, entry & kShiftMask);
    if (descriptor == 0) __builtin_unreachable();
    return pointer_to<Bucket>(descriptor);
  }
  bool add_leaf(size_t index, const os::Hold& of_meta_heap);
  void store(Extent blocks, uintptr_t entry);
  std::atomic<uint8_t>* marks_for(uintptr_t address) const;

  // The distance from here to each leaf, in entries, so that a missing leaf needs no test: the root
  // itself stands in for it. A distance therefore has kNoBucket set, which the scaling drops.
  Entry* root_ = &no_root_;
  // Before start() it is zero, so every address leads to the one entry of `no_root_`.
  uintptr_t address_mask_ = 0;
  static constinit Entry no_root_;
};

[[gnu::visibility("hidden")]] extern constinit BlockMap block_map;

// Bounds on the upper 32 bits of every covered address. Written under the meta-heap's lock.
struct alignas(uintptr_t) UpperHalves {
  Relaxed<uint16_t> first = UINT16_MAX;
  Relaxed<uint16_t> last = 0;
};
extern constinit UpperHalves upper_halves;

}  // namespace cling::heap
