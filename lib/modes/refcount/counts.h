// For each granule of the heap, how many counted words point into it. An object is referenced if
// any of its granules is, so a count needs no look-up of the object.
#pragma once

#include <bit>

#include "modes/refcount/shadow.h"
#include CLING_FOR_PROCESSOR(modes/refcount, replace.h)

namespace cling::refcount::counts {

// A count that gets here stays, until a scan finds no pointer to its object.
inline constexpr unsigned kSaturated = (1U << kCountBits) - 1;

inline unsigned shift_of(uintptr_t address) {
  return address / kGranuleSize % kCountsPerWord * kCountBits;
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

// Calls visit(granule's address, count) for each count that is not zero. `objects` is not empty.
template <class Visit>
void for_each(Extent objects, Visit visit) {
  constexpr size_t kWordSpan = kCountsPerWord * kGranuleSize;
  for (uintptr_t at = align_down(objects.begin, kWordSpan); at < objects.end; at += kWordSpan) {
    Region* region = shadow.find(at);
    uint64_t word = region == nullptr ? 0 : region->counts_at(at).load();
    while (word != 0) {
      const uintptr_t granule = at + std::countr_zero(word) / kCountBits * kGranuleSize;
      const auto count = static_cast<unsigned>(word >> shift_of(granule) & kSaturated);
      word ^= uint64_t{count} << shift_of(granule);
      if (objects.contains(granule)) visit(granule, count);
    }
  }
}

// Whether any granule of an object has a count.
[[gnu::always_inline]] inline bool is_referenced(Extent object) {
  const size_t granules = object.size() / kGranuleSize;
  if (granules >= kCountsPerWord) [[unlikely]] {
    bool is_counted = false;
    for_each(object, [&](uintptr_t, unsigned) { is_counted = true; });
    return is_counted;
  }
  const auto word_at = [](uintptr_t address) {
    Region* region = shadow.find(address);
    return region == nullptr ? 0 : region->counts_at(address).load();
  };
  // If both are one word, the mask leaves nothing of the second.
  const unsigned shift = shift_of(object.begin);
  const uint64_t counts = word_at(object.begin) >> shift | word_at(object.end - 1)
                                                               << 1 << (63 - shift);
  return (counts & ((uint64_t{1} << granules * kCountBits) - 1)) != 0;
}

// For objects to which a scan has found no pointer.
inline void reset(Extent objects) {
  for_each(objects, [](uintptr_t granule, unsigned) {
    shadow.find(granule)->counts_at(granule) &= ~(uint64_t{kSaturated} << shift_of(granule));
  });
}

}  // namespace cling::refcount::counts
