// The thread that checks for leaks, as the program left it.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "os/extent.h"
#include "site/registers.h"

namespace cling::leaks {

struct Caller {
  // The registers that a call preserves, and the stack pointer: a stack may be a heap object.
  std::array<uintptr_t, std::popcount(site::kCalleeSaved) + 1> roots{};
  // The part of its stack below the program's frames. Newer frames there leave gaps, through which
  // the variables of functions that have returned would show.
  Extent dead_stack;
  // Cling's, if the thread is on its own stack. Earlier signals have left registers there.
  Extent dead_signal_stack;
};

// Unwinds out of the runtime, and if it `is_exiting`, out of exit too.
Caller find_caller(bool is_exiting);

}  // namespace cling::leaks
