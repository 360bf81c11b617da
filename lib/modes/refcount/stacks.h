// No word of a thread's stack is counted. A function stores to its own frame without a barrier and
// leaves it without a word, so such a count would never fall; and each batch reads the live frames.
#pragma once

#include <cstdint>

#include "os/extent.h"

namespace cling::refcount::stacks {

// Call it on the first thread, before there is a second.
void start();

namespace detail {
// Sealed.
extern constinit Extent first;
}  // namespace detail

// The first thread's stack is never watched.
inline bool is_in_first(uintptr_t address) {
  return address - detail::first.begin < detail::first.size();
}

// The others come and go, so their cards open like any other. This closes them without counting
// them, unless they are held. It is for the time when the other threads are stopped.
void forget_later_ones();

// Has the calling thread do that for itself when it exits, and for its thread-local variables too.
// It may run in a signal handler.
void watch_for_exit();

}  // namespace cling::refcount::stacks
