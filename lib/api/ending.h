// The end of a process: the check for leaks, the summary and the exit status.
#pragma once

namespace cling {

// For start-up, once it is known that malloc works.
void prepare_ending();

// For the library's destructor, after all else that it does.
void end_run();

}  // namespace cling
