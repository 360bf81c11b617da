// For a wait that was not parked, and that the stop signal has ended with EINTR: the thread makes
// the system call again, for the time that is left. Each processor's folder defines these.
#pragma once

#include <ucontext.h>

#include <cstdint>

namespace cling::os {

// Whether a signal with SA_RESTART can end that system call early.
bool is_wait(long number);

// For the end of the stop signal's handler, which began at `nanoseconds`. It changes the context so
// that the wait goes on outside the handler: on the thread's own stack, and with its own mask.
void continue_interrupted_wait(ucontext_t& context, uint64_t nanoseconds);

// For the start of a handler of the program's. The wait that it has interrupted is to end,
// just as if there had been no stop signal.
void let_handler_end_wait(int number, ucontext_t& context);

}  // namespace cling::os
