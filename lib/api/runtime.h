// The runtime's place in the process: start-up, fork and exit.
#pragma once

#include <atomic>

#include "modes/mode.h"

namespace cling {

namespace detail {
enum class Role : uint8_t {
  kUnknown,
  kProbing,
  kMalloc,
  // The process's malloc is not ours, but it gets memory from us, or the program has a jemalloc or
  // tcmalloc whose functions we stand in for.
  kSecondHeap,
  kUnused,
};
// Storing it publishes the options and the mode, to threads that an earlier constructor has
// started.
extern constinit std::atomic<Mode*> started_mode;
// These are settled before the process has a second thread, or before dlopen returns.
extern constinit Role role;
extern constinit bool is_wrapped;
// Whether the mode leaves the heap's frees alone. A thread that only frees has no heap to say so.
extern constinit bool is_release_plain;
Mode& start();
void find_role();
}  // namespace detail

// The running mode. The first call reads the options and starts it.
inline Mode& mode() {
  Mode* const started = detail::started_mode;
  return started != nullptr ? *started : detail::start();
}

// Whether the process's malloc is ours. It is not if the library came as a dependency of a plugin,
// or if the program has its own. Objects from operator new and cling.h must then come from that
// malloc, because its free may get them. Not for the malloc family, which it may call.
inline bool is_process_malloc() {
  if (detail::role == detail::Role::kUnknown) [[unlikely]]
    detail::find_role();
  return detail::role == detail::Role::kMalloc;
}

// The same, for the malloc family: false also while that is not known.
inline bool is_known_to_be_process_malloc() { return detail::role == detail::Role::kMalloc; }

// Whether another malloc stands in front of ours and passes its calls on, as a profiler's does.
// Operator new and delete then call it, as the C++ library's would. False while that is not known.
inline bool is_malloc_wrapped() { return detail::is_wrapped; }

// Whether the program can expect no heap but that of a malloc which is not ours.
inline bool is_known_to_be_unused() { return detail::role == detail::Role::kUnused; }

}  // namespace cling
