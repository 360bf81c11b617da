// Stopping the other threads. A stopped thread may hold any lock, the allocator's included, so
// nothing between stop_threads() and resume_threads() may take one or allocate.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "os/extent.h"
#include "os/lock.h"
#include "scan/words.h"
#include "support/callback.h"

namespace cling::scan {

// Held by the caller of everything in this layer that stops threads. It comes before every lock of
// the heap, and whoever uses this layer takes it across fork.
os::Lock& lock();

// Called at start-up, on the main thread, by a mode that expects to stop threads. A stop works
// without it too, but then no thread parks; see docs/stopping.md.
void note_main_thread();
bool expects_stops();

// True once every other thread is parked or waits in a signal handler; the caller's signals are
// then blocked too. False if some thread did not stop in time, and then all run again. In a process
// that never had a second thread, it makes no system call. It may wait for a lock, so the caller
// must not have blocked its signals.
[[nodiscard]] bool stop_threads();

// Why the last stop failed, in a few words for a warning.
std::string_view reason_for_failed_stop();

// Follows a successful stop, also in a child that was forked meanwhile.
void resume_threads();

// The rest is for the time between the two.

size_t stopped_thread_count();

// Visits the registers of the stopped threads.
void for_each_register_set(Callback<void(Words)> visit);

// Visits the registers and the frames in use of every thread, the caller included. False if some
// thread is on an alternate or a coroutine's stack: only a full scan finds all of its frames.
[[nodiscard]] bool for_each_stack(Callback<void(Words)> visit);

// Visits the stack of each thread but the first, the caller included. It is empty if not known.
void for_each_later_stack(Callback<void(Extent)> visit);

// Visits what lies below the frames in use of each stopped thread that is on its own stack, and its
// signal stack if that is ours. If a coroutine's stack is an array in a frame, the frames below
// that array count as dead too.
void for_each_dead_stack(Callback<void(Extent)> visit);

// Runs `job` on the caller and on as many stopped threads as can help, and returns when all have
// finished. It must take its work from a shared index, and may use 16 KiB of stack.
void share_among_stopped(Callback<void()> job);

}  // namespace cling::scan
