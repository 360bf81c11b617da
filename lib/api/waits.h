// Keeps a program from noticing that its threads are stopped. libc's waits park their thread, new
// threads get a record, and signal handlers get a gate; see docs/stopping.md.
#pragma once

namespace cling {

// Called at start-up. It does nothing in a mode that expects no stop. It must be the first to
// redirect a function, so that a parked thread runs only libc's code.
void prepare_for_stops();

}  // namespace cling
