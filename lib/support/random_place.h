// Addresses for the allocator's own state. The kernel puts mappings side by side, so that whoever
// knows where libc or one object lies would know where that state does.
#pragma once

#include <cstddef>

#include "os/extent.h"

namespace cling {

// As os::reserve(), at a random distance from the kernel's own choices. It takes no lock.
Extent reserve_at_random_place(size_t size);

}  // namespace cling
