// In detect, an object must be freed by the kind of function that allocated it.
#pragma once

#include <cstddef>

#include "guard/tracked.h"

namespace cling::checks {

using guard::Family;

// Sealed.
extern constinit bool checks_families;

// For a call that states none.
inline constexpr size_t kAnyAlignment = 0;

// The rest take any pointer, and leave it to the mode to report one that is not a live object.
// They return under halt_on_error=0.

void note_origin(const void* object, Family family, size_t alignment);
// Gives the pointer to free.
void* check_family(void* object, Operation operation, Family family, size_t alignment);
// For a sized release. It leaves an object of another family to check_family().
void check_figures(const void* object, Family family, size_t size, size_t alignment);

}  // namespace cling::checks
