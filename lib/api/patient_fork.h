// For a fork that goes on to take locks of libc's which we cannot take first, and whose holders may
// be waiting for ours. A timer interrupts it if it is slow. If it is waiting for a lock, it lets go
// of ours for a moment. That also frees it from a handler that was registered before ours.
#pragma once

#include "api/fork.h"

namespace cling::libc_fork {

using Question = bool (*)();

// Handlers that do that around these, if `is_needed` says so once the locks are taken. Call it
// once.
Handlers with_patience(Handlers handlers, Question is_needed);

}  // namespace cling::libc_fork
