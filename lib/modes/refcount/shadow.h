// Where the counts and the states of the cards are kept: apart from the heap, and found by address.
// Nothing here takes a lock, because a barrier may run in a signal handler.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "heap/size_class.h"
#include "modes/refcount/barrier.h"
#include "os/processor.h"
#include "support/callback.h"

namespace cling::refcount {

// No two objects share a granule, so it is the granules that have counts.
inline constexpr size_t kGranuleSize = heap::kMinimumAlignment;
inline constexpr unsigned kCountBits = 4;
inline constexpr size_t kCountsPerWord = 64 / kCountBits;
// The smallest page: all cards of one are readable, or none is.
inline constexpr size_t kSheetSize = 4 * kKiB;

// The shadow of 64 MiB of addresses. It starts as zero, and has pages only where it is written.
struct Region {
  static constexpr size_t kSpan = 64 * kMiB;

  std::atomic<uint32_t>& card_at(uintptr_t address) { return cards[address % kSpan / kCardSize]; }
  std::atomic<uint64_t>& counts_at(uintptr_t address) {
    return counts[address % kSpan / kGranuleSize / kCountsPerWord];
  }
  void flag_sheet(uintptr_t address) {
    // Relaxed: it is read only while this thread is stopped.
    std::atomic_ref(sheets[address % kSpan / kSheetSize]).store(1, std::memory_order_relaxed);
  }

  std::array<std::atomic<uint32_t>, kSpan / kCardSize> cards;
  std::array<std::atomic<uint64_t>, kSpan / kGranuleSize / kCountsPerWord> counts;
  // 1 for each sheet that may have an open card.
  std::array<uint8_t, kSpan / kSheetSize> sheets;
  // A number and not an address, which would look like a pointer to a scan.
  size_t number;
  Region* older;
};

class Shadow {
 public:
  // Call it before there is a second thread. Until then nothing has a region.
  void start();

  [[gnu::always_inline]] Region* find(uintptr_t address) const {
    const size_t number = address / Region::kSpan;
    // Pairs with the exchange in add().
    return number < region_count_ ? regions_[number].load(std::memory_order_acquire) : nullptr;
  }

  // Null if address space is exhausted.
  [[gnu::always_inline]] Region* find_or_add(uintptr_t address) {
    Region* region = find(address);
    return region != nullptr ? region : add(address);
  }

  // False once some address could not have its region: a count of zero proves nothing then.
  bool is_complete() const { return !has_failed_; }

  void for_each_region(Callback<void(Region&)> visit) const;
  void for_each_mapping(Callback<void(Extent)> visit) const;

 private:
  Region* add(uintptr_t address);

  std::atomic<Region*>* regions_ = nullptr;
  size_t region_count_ = 0;
  std::atomic<Region*> newest_ = nullptr;
  std::atomic<bool> has_failed_ = false;
};

extern constinit Shadow shadow;

}  // namespace cling::refcount
