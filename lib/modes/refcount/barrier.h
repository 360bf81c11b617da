// What a store barrier in compiled code knows. The Clang plugin includes this.
#pragma once

#include <cstdint>

namespace cling::refcount {

// Memory is watched in cards. Before it stores, compiled code looks for the card's number in a
// direct-mapped table, and asks the runtime to open the card if it is absent.
inline constexpr unsigned kCardShift = 7;
inline constexpr uintptr_t kCardSize = uintptr_t{1} << kCardShift;
inline constexpr uintptr_t kOpenCardSlots = uintptr_t{1} << 14;

}  // namespace cling::refcount
