// Gives the child of a fork its own copy of the shared spans, as they were at the fork.
//
// The parent makes the copy last of all before the fork, and keeps its other threads stopped from
// then until the fork has returned. The child inherits no view. It maps them onto the copy in its
// fork handler, or at its first fault, since glibc writes to the heap before any handler runs.
#pragma once

#include "modes/detect/aliases.h"

namespace cling::detect {

// The caller holds every lock of the allocator across both.
void copy_for_fork(Aliases& aliases);
void finish_fork_copy(bool is_child);

}  // namespace cling::detect
