// For each granule of the heap, how many counted words point into it. An object is referenced if
// any of its granules is, so a count needs no look-up of the object.
#pragma once

#include "modes/refcount/shadow.h"
#include CLING_FOR_PROCESSOR(modes/refcount, replace.h)

namespace cling::refcount::counts {

// A count that gets here stays, until a scan finds no pointer to its object.
inline constexpr unsigned kSaturated = (1U << kCountBits) - 1;

inline unsigned shift_of(uintptr_t address) {
  return address / kGranuleSize % kCountsPerWord * kCountBits;
}

[[gnu::always_inline]] inline void prefetch(uintptr_t address) {
  if (Region* region = shadow.find(address)) __builtin_prefetch(&region->counts_at(address));
}

// Only while the other threads are stopped, which orders the relaxed accesses.
[[gnu::always_inline]] inline void add(uintptr_t address) {
  Region* region = shadow.find_or_add(address);
  if (region == nullptr) return;
  std::atomic<uint64_t>& word = region->counts_at(address);
  const uint64_t before = word.load(std::memory_order_relaxed);
  const uint64_t step = (before >> shift_of(address) & kSaturated) != kSaturated ? 1 : 0;
  word.store(before + (step << shift_of(address)), std::memory_order_relaxed);
}

[[gnu::always_inline]] inline void remove(uintptr_t address) {
  Region* region = shadow.find(address);
  if (region == nullptr) return;
  std::atomic<uint64_t>& word = region->counts_at(address);
  for (;;) {
    const uint64_t before = word;
    const unsigned count = before >> shift_of(address) & kSaturated;
    if (count == 0 || count == kSaturated) return;
    if (replace(word, before, before - (uint64_t{1} << shift_of(address)))) return;
  }
}

[[gnu::always_inline]] inline uint64_t word_at(uintptr_t address) {
  Region* region = shadow.find(address);
  return region == nullptr ? 0 : region->counts_at(address).load();
}

// Whether any of these granules has a count.
[[gnu::always_inline]] inline bool is_referenced(Extent objects) {
  return any_shadow_word<kCountBits>(
      objects, [](uintptr_t at, uint64_t mask) { return (word_at(at) & mask) != 0; });
}

// For objects to which a scan has found no pointer.
inline void reset(Extent objects) {
  any_shadow_word<kCountBits>(objects, [](uintptr_t at, uint64_t mask) {
    if ((word_at(at) & mask) != 0) shadow.find(at)->counts_at(at) &= ~mask;
    return false;
  });
}

}  // namespace cling::refcount::counts
