// Under the locks that musl takes after the last fork handler, it allocates from a heap of its own.
// But fflush(NULL) holds the one on the list of streams while it waits for each stream, and while
// it calls the functions of one from fopencookie.

#include "api/fork.h"

#include <pthread.h>

#include "api/musl/gates.h"

namespace cling::libc_fork {

// The caller of fork may hold a stream that a flush is waiting for.
constexpr uint64_t kFlushMilliseconds = 10'000;

constinit os::ForkGate flush_gate;

void register_handlers(Handler prepare, Handler parent, Handler child) {
  pthread_atfork(prepare, parent, child);
}

void keep_lock_holders_out() { flush_gate.close(kFlushMilliseconds); }

void let_lock_holders_in(bool is_child) { flush_gate.open(is_child); }

// Only dlsym with libc's own handle could find its fflush.
void gate_functions(const DynamicSymbols& /*libc*/) {}

}  // namespace cling::libc_fork
