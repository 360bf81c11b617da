// Only the shared library has these. In a static program they would take the place of libc's own,
// which have no other name.

#include "api/musl/gates.h"

#include <pthread.h>

#include <cstdio>

#include "api/export.h"
#include "api/fork.h"
#include "api/next_definition.h"
#include "api/runtime.h"

namespace cling::libc_fork {
namespace {

constinit Next<int(FILE*)> next_flush("fflush", nullptr);
constinit Next<int(Handler, Handler, Handler)> next_register("pthread_atfork", nullptr);

// Later, dlsym might wait for a fork that waits for our caller.
[[gnu::constructor]] void find_next_flush() { next_flush.get(); }

int flush(FILE* stream) {
  if (stream != nullptr) return next_flush.get()(stream);
  const os::ForkGate::Visit visit(flush_gate);
  return next_flush.get()(nullptr);
}

}  // namespace
}  // namespace cling::libc_fork

using namespace cling::libc_fork;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
CLING_INTERPOSER int fflush(FILE* stream) { return flush(stream); }
CLING_INTERPOSER int fflush_unlocked(FILE* stream) { return flush(stream); }

// The earliest handler is the last to run before a fork and the first after it, so the runtime
// starts now if nothing has allocated yet.
CLING_INTERPOSER int pthread_atfork(Handler prepare, Handler parent, Handler child) {
  cling::mode();
  return next_register.get()(prepare, parent, child);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
