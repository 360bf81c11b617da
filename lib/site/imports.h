#pragma once

#include <cstdint>

namespace cling::site {

// Whether the readable pointer at `slot`, in some module's global offset table, is or will be
// bound to a libc function that returns its first argument, as memcpy does.
bool import_returns_first_argument(uintptr_t slot);

}  // namespace cling::site
