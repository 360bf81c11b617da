// A thread that waits in libc is parked: it has left its registers where a scan finds them, and
// runs none of the program's code until it unparks. So a stop sends it no signal, and only holds it
// if it wakes. docs/stopping.md has the whole scheme.
#pragma once

#include <pthread.h>

#include <array>
#include <atomic>
#include <cstdint>

#include "os/context.h"
#include "os/thread_records.h"

namespace cling::os {

// Stands on the stack of a parked thread, above `stack_pointer`.
struct Parked {
  PreservedRegisters registers;
  std::array<uintptr_t, 6> arguments;
  uintptr_t stack_pointer;
  // Whether no signal ends the wait.
  bool bears_signals;
};

// Odd during a stop. The stopping thread changes it and wakes all who wait on it, after let_go().
extern constinit std::atomic<uint32_t> stop_round;

// The calling thread's record, which it makes if need be. May be null.
ThreadRecord* enrol();
// The same for a new thread, with the record that its creator has reserved.
void enrol(ThreadRecord& reserved);

// These two may wait for the end of a stop. A thread with no record stays unparked.
void park(const Parked& parked);
// Returns what park() was given, or null if the thread was not parked.
const Parked* unpark();

// Cancellation leaves a wait without a return. Call it before the thread is cancelled.
void unpark_for_good(pthread_t thread);

// For the stopping thread. A parked thread stays so until let_go(). For any other the result is
// null, and it does not park before then, so a signal cannot cut a parked wait short.
const Parked* hold(ThreadRecord& record);
// The same, for a thread that may have left its wait unnoticed. It counts as unparked from now on.
void hold_unparked(ThreadRecord& record);
void let_go(ThreadRecord& record);

bool is_parked(const ThreadRecord& record);

}  // namespace cling::os
