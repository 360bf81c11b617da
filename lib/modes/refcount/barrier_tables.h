// The tables that barriers look in. They are caches: a card that is here may be stored to, but an
// open card may have lost its slot to another. Addresses keep the tags that the barriers gave them.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "modes/refcount/barrier.h"
#include "support/relaxed.h"

namespace cling::refcount::barrier_tables {

using Table = std::array<std::atomic<uintptr_t>, kOpenCardSlots>;

// NOLINTBEGIN(bugprone-dynamic-static-initializers)
[[gnu::visibility("default")]] extern constinit Table limits asm("__cling_v2_limits");
// For code from the first version of the plugin, which looks for a card's number.
[[gnu::visibility("default")]] extern constinit Table numbers asm("__cling_v1_open_cards");
// Until then that table takes no pages.
extern constinit Relaxed<bool> has_numbers;
// NOLINTEND(bugprone-dynamic-static-initializers)

inline size_t slot_of(uintptr_t card) { return card / kCardSize % kOpenCardSlots; }

inline uintptr_t limit_for(uintptr_t card) { return -limits[slot_of(card)]; }

inline bool has(uintptr_t card) { return limit_for(card) - card - 1 < kBarrierReach; }

// These two release: whoever finds the card here may overwrite what its opener has read. They pair
// with the load in limit_for() and with the barrier's.
inline void add(uintptr_t card, bool with_next) {
  limits[slot_of(card)].store(-(card + (with_next ? kBarrierReach : kCardSize)),
                              std::memory_order_release);
}
inline void add_number(uintptr_t card) {
  has_numbers = true;
  numbers[slot_of(card)].store(card / kCardSize, std::memory_order_release);
}

// Relaxed: the other threads are stopped, or have no business with the card.
inline void remove(uintptr_t card) {
  limits[slot_of(card)].store(0, std::memory_order_relaxed);
  // The card before may have a limit that covers this one.
  if (slot_of(limit_for(card - kCardSize)) != slot_of(card))
    limits[slot_of(card - kCardSize)].store(0, std::memory_order_relaxed);
  if (has_numbers) numbers[slot_of(card)].store(0, std::memory_order_relaxed);
}

}  // namespace cling::refcount::barrier_tables
