// The SIGSEGV handler. It offers each page fault to the modes, and passes on those that none
// claims, so that the program sees what it would have seen without Cling.
//
// The program's action stays in the kernel, with its mask and flags. Only the handler's address is
// changed, to one of a row of stand-ins that each know one handler of the program's. So there is no
// lock, and the child of a vfork can reset its action without touching its parent's.
#pragma once

#include "os/signals.h"

namespace cling::guard {

// Runs in the signal handler of the faulting thread, which may be on a small stack. If the address
// is the client's, it reports and never returns, or mends the pages and returns true to have the
// access tried again. Otherwise it returns false.
using FaultClient = bool (*)(const Access& access);

// The first call installs the handler. Call it at start-up: a sandbox may forbid sigaction later.
// Clients are asked newest first, so that a layer comes before the mode beneath it.
void watch_faults(FaultClient client);

// The rest is for the interposers, and is safe in a signal handler.

bool is_watching_faults();

// What to give the kernel in place of the program's action for SIGSEGV.
SignalAction with_stand_in(SignalAction action);
// What to show the program in place of the kernel's.
SignalAction without_stand_in(SignalAction action);

// Puts a stand-in before whatever action the kernel has now.
void adopt_fault_action();

}  // namespace cling::guard
