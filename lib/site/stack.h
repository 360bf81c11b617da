// Call stacks, innermost frame first.
#pragma once

#include <cstdint>
#include <span>

#include "site/frame.h"

namespace cling::site {

// The return addresses from `frame` outward, by cached rules: fast enough for every allocation, but
// it stops at a signal frame. It may take the site lock.
std::span<uintptr_t> capture_stack(Frame frame, std::span<uintptr_t> buffer);

// The same, from the innermost frame outside the runtime.
std::span<uintptr_t> capture_program_stack(std::span<uintptr_t> buffer);

// The current stack by libunwind's full rules, for a report. It needs no site lock. It starts at
// `first_address` if that is on the stack, as a faulting instruction is under a signal handler,
// and otherwise at the first frame outside the runtime.
std::span<uintptr_t> unwind_stack(std::span<uintptr_t> buffer, uintptr_t first_address = 0);

// The runtime's code. Empty if nothing tells that from the program's.
Extent own_library();

}  // namespace cling::site
