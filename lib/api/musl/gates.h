#pragma once

#include "os/fork_gate.h"

namespace cling::libc_fork {

// For calls that flush every stream, and for the end of exit.
extern constinit os::ForkGate flush_gate;

}  // namespace cling::libc_fork
