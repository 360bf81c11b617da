#pragma once

namespace cling::site::loader {

// musl's fork holds the loader's lock, and may then wait for a thread that is about to allocate.
// Between these two calls, a look-up does not wait for that lock.
void begin_fork();
void end_fork();

}  // namespace cling::site::loader
