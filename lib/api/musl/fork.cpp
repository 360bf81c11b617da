// Under the locks that musl takes after the last fork handler, it allocates from a heap of its own.
// But fflush(NULL) holds the one on the list of streams while it waits for each stream, and while
// it calls the functions of one from fopencookie. And exit holds the loader's for good, and
// runs the destructors under it.

#include "api/fork.h"

#include <pthread.h>

#include <array>
#include <cstddef>
#include <cstdlib>
#include <new>

#include "api/musl/gates.h"

namespace cling::libc_fork {

// The caller of fork may hold a stream that a flush is waiting for.
constexpr uint64_t kFlushMilliseconds = 10'000;

constinit os::ForkGate flush_gate;

namespace {

// A fork from here on would never end, and would keep our locks from the destructors. So it waits
// at the gate, for a visit that never ends either.
void keep_forks_out() {
  using Visit = os::ForkGate::Visit;
  alignas(Visit) static constinit std::array<std::byte, sizeof(Visit)> place{};
  new (place.data()) Visit(flush_gate);
}

// Early, so that it comes after the program's exit handlers, which may wait for a fork.
[[gnu::constructor(101)]] void watch_exit() { std::atexit(keep_forks_out); }

}  // namespace

void register_handlers(Handler prepare, Handler parent, Handler child) {
  pthread_atfork(prepare, parent, child);
}

void keep_lock_holders_out() { flush_gate.close(kFlushMilliseconds); }

void let_lock_holders_in(bool is_child) { flush_gate.open(is_child); }

// Only dlsym with libc's own handle could find its fflush.
void gate_functions(const DynamicSymbols& /*libc*/) {}

}  // namespace cling::libc_fork
