// Keeps fork and popen apart. From glibc 2.41, fork takes a lock under which popen allocates, and
// does so after our handler has taken the allocator's locks.
#pragma once

#include "support/dynamic_symbols.h"

namespace cling {

// Takes libc's lock on the list of streams, at a moment when no other thread is in popen. None can
// enter until it is released.
void lock_streams_for_fork();
// Does nothing without the call above.
void unlock_streams_after_fork(bool is_child);

// The first is for start-up. The second makes those who look for popen in libc itself find ours.
void find_popen_in_libc();
void redirect_popen(const DynamicSymbols& libc);

}  // namespace cling
