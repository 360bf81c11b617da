// What a store barrier in compiled code knows. The Clang plugin includes this.
#pragma once

#include <cstdint>

namespace cling::refcount {

// Memory is watched in cards. Before it stores, compiled code takes a limit from a direct-mapped
// table, by the card of its first byte, and asks the runtime to open the cards unless its last byte
// lies within kBarrierReach below that limit. A limit is the end of that card or of the next.
// The table holds it negated, or a scan would take it for a pointer.
inline constexpr unsigned kCardShift = 7;
inline constexpr uintptr_t kCardSize = uintptr_t{1} << kCardShift;
inline constexpr uintptr_t kBarrierReach = 2 * kCardSize;
inline constexpr uintptr_t kOpenCardSlots = uintptr_t{1} << 14;

}  // namespace cling::refcount
