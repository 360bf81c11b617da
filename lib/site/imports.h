#pragma once

#include <cstdint>

namespace cling::site {

// Whether this is a libc function that returns its first argument, as memcpy does.
bool returns_first_argument(uintptr_t function);

// Whether the readable pointer at `slot`, in some module's global offset table, is or will be bound
// to one.
bool import_returns_first_argument(uintptr_t slot);

}  // namespace cling::site
