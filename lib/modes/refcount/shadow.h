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
inline constexpr size_t kCardsPerSheet = kSheetSize / kCardSize;
// Open cards are looked for in runs of this many bytes.
inline constexpr size_t kQuireSize = 16 * kSheetSize;

// One bit for each card.
struct Sheet {
  static uint32_t bit_of(uintptr_t address) { return 1U << address % kSheetSize / kCardSize; }

  std::atomic<uint32_t> open;
  // Only for the thread that has stopped the others.
  uint32_t held;
};

// The shadow of 64 MiB of addresses. It starts as zero, and has pages only where it is written.
struct Region {
  static constexpr size_t kSpan = 64 * kMiB;

  std::atomic<uint32_t>& card_at(uintptr_t address) { return cards[address % kSpan / kCardSize]; }
  std::atomic<uint64_t>& counts_at(uintptr_t address) {
    return counts[address % kSpan / kGranuleSize / kCountsPerWord];
  }
  uint64_t& candidates_at(uintptr_t address) {
    return candidates[address % kSpan / kGranuleSize / 64];
  }
  Sheet& sheet_at(uintptr_t address) { return sheets[address % kSpan / kSheetSize]; }
  // Relaxed, both: a flag is cleared only while the other threads are stopped.
  void flag_quire(uintptr_t address) {
    std::atomic_ref(quires[address % kSpan / kQuireSize]).store(1, std::memory_order_relaxed);
  }
  bool is_quire_flagged(uintptr_t address) {
    return std::atomic_ref(quires[address % kSpan / kQuireSize]).load(std::memory_order_relaxed) !=
           0;
  }

  std::array<std::atomic<uint32_t>, kSpan / kCardSize> cards;
  std::array<std::atomic<uint64_t>, kSpan / kGranuleSize / kCountsPerWord> counts;
  // Guarded by scan::lock().
  std::array<uint64_t, kSpan / kGranuleSize / 64> candidates;
  std::array<Sheet, kSpan / kSheetSize> sheets;
  // 1 for each quire that may have an open card.
  std::array<uint8_t, kSpan / kQuireSize> quires;
  // A number and not an address, which would look like a pointer to a scan.
  size_t number;
  Region* older;
};

// For a part of the shadow that has `kBits` for each granule. Calls visit(address, mask) for each
// of its words that `granules` has a share in, until that gives true. `granules` is not empty.
template <unsigned kBits, class Visit>
[[gnu::always_inline]] inline bool any_shadow_word(Extent granules, Visit visit) {
  constexpr size_t kWordSpan = 64 / kBits * kGranuleSize;
  constexpr uint64_t kAll = ~uint64_t{0};
  uint64_t mask = kAll << granules.begin % kWordSpan / kGranuleSize * kBits;
  uintptr_t at = align_down(granules.begin, kWordSpan);
  for (; at + kWordSpan < granules.end; at += kWordSpan, mask = kAll)
    if (visit(at, mask)) return true;
  return visit(at, mask & kAll >> -granules.end % kWordSpan / kGranuleSize * kBits);
}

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
