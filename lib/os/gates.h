// A signal can run the program's code on a parked thread. So the kernel is given a gate in place of
// each handler, which unparks the thread first. There is one gate for each function, and it never
// changes, so a race or a vfork does to actions just what it would do without gates.
#pragma once

#include <cstdint>

#include "os/signals.h"

namespace cling::os {

// Called at start-up. Until then, with_gate() changes nothing.
void start_gating_handlers();
bool are_handlers_gated();

// The first changes nothing once every gate has another function.
SignalAction with_gate(SignalAction action);
SignalAction without_gate(SignalAction action);

// For handlers that the program has set behind our back. The first asks the kernel about every
// signal. The second needs the other threads stopped.
bool has_ungated_handler();
void gate_all_handlers();

// Counts the calling thread's passes through a gate.
extern constinit thread_local uint32_t handlers_run;

}  // namespace cling::os
