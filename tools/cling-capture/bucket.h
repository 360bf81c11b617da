// One bucket of the target's, as the walk of the heap and the readers of the modes see it.
#pragma once

#include <array>

#include "heap/bucket.h"
#include "memory.h"

namespace cling::capture {

// A bit for each slot.
using Slots = std::array<uint64_t, heap::kMostSlots / heap::kSlotsPerWord>;

inline size_t count_of(const Slots& slots) {
  size_t count = 0;
  for (const uint64_t word : slots) count += word == 0 ? 0 : heap::count_bits(word);
  return count;
}

inline bool has_slot(const Slots& slots, size_t index) {
  return (slots[index / heap::kSlotsPerWord] & heap::Bucket::bit_of(index)) != 0;
}

// The slots that the pool heap has handed out. They all start as live, and a mode moves those that
// it holds back.
struct Contents {
  Slots live{};
  Slots delayed{};
  Slots quarantined{};
  // Of the live objects, if the mode knows what was asked for.
  std::optional<uint64_t> requested_bytes;
};

}  // namespace cling::capture
