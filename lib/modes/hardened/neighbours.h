// An object that is never freed has its canary checked when one beside it is.
#pragma once

#include <atomic>

#include "heap/bucket.h"
#include "modes/hardened/slot_records.h"

namespace cling::hardened {

// Looks at the first byte of the canaries around the object in slot `index`, whose own is at `end`
// and intact. Which neighbours are live is as good as random, so there is no branch: for one that
// is not, it reads that own canary.
template <class Record>
[[gnu::always_inline]] inline bool are_neighbours_suspect(const SlotRecords& records, size_t index,
                                                          size_t slot_size, size_t size,
                                                          uintptr_t end) {
  constexpr ptrdiff_t kReach = SlotRecords::kNeighboursEachSide;
  const std::atomic<Record>* own = &records.at<Record>(index);
  const uintptr_t bias = -SlotRecords::kLive<Record> - size;
  uint8_t damage = 0;
#pragma GCC unroll 8
  for (ptrdiff_t step = -kReach; step <= kReach; ++step) {
    if (step == 0) continue;
    // Pairs with SlotRecords::publish().
    const intptr_t record = own[step].load(std::memory_order_acquire);  // NOLINT(*-char-misuse)
    const uintptr_t distance = (step * slot_size + bias + record) & record >> 63;
    // Relaxed: the record orders it.
    damage |= pointer_to<std::atomic<uint8_t>>(end + distance)->load(std::memory_order_relaxed) ^
              Canary::kMark;
  }
  return damage != 0;
}

// Reports a neighbour whose canary is damaged, and not just changed by another thread.
[[gnu::cold]] void examine_neighbours(heap::Bucket& bucket, size_t index);

}  // namespace cling::hardened
