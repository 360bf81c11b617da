// The stacks that libc keeps for later threads. Each C library answers in a folder of its own.
#pragma once

#include "os/extent.h"

namespace cling::leaks {

// The stack of a thread that has ended, up to its descriptor, if libc has that in this page. The
// descriptor still owns objects. It needs the other threads stopped, and the page need not be
// readable.
Extent ended_stack_below(Extent page);

}  // namespace cling::leaks
