#pragma once

#include <array>
#include <cstdint>

namespace cling::site {

// The functions of libc that return their first argument, as memcpy does. Some may be zero.
std::array<uintptr_t, 10> functions_returning_first_argument();
// Whether this is one of those.
bool returns_first_argument(uintptr_t function);

// Whether the readable pointer at `slot`, in some module's global offset table, is or will be bound
// to one.
bool import_returns_first_argument(uintptr_t slot);

}  // namespace cling::site
