// The size and alignment that a sized delete or free states. The address alone says where an object
// goes, so a wrong one does the heap no harm. But it shows that the program has the wrong type.
#pragma once

#include <cstddef>

#include "guard/tracked.h"

namespace cling {

// Only the hardened modes and detect know what was asked for. Sealed.
extern constinit bool checks_sizes;

// Reports an object that was asked for with other figures. Any pointer may be given.
void check_size(const void* object, guard::Family family, size_t size, size_t alignment);

}  // namespace cling
