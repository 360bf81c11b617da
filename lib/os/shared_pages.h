// Anonymous shared memory, whose pages can appear at many addresses at once.
#pragma once

#include <cstddef>

#include "os/extent.h"

namespace cling::os {

// Empty on failure.
Extent map_shared(size_t size);
void unmap_shared(Extent pages);

// Makes the pages of `shared` appear at `address` as well, in place of what was there. The child of
// a fork has a hole instead.
[[nodiscard]] bool map_view(Extent shared, uintptr_t address);
// Leaves the addresses reserved and inaccessible, with no page tables.
[[nodiscard]] bool unmap_view(Extent view);

// Moves `shared` to `address`, in place of what was there.
[[nodiscard]] bool move_shared(Extent shared, uintptr_t address);

// Returns the physical pages. Guard regions in the views stay.
void discard_shared(Extent pages);

// Undoes mlock and mlockall for these addresses.
void unlock(Extent pages);

// A private page that reads as zero again in the child of any fork. Null on failure.
void* map_page_wiped_on_fork();

// RLIMIT_AS, or the size of the address space, which may be as small as 512 GiB.
size_t address_space_limit();

}  // namespace cling::os
