// A fork must take the allocator's locks after all others, as it takes those of glibc's malloc. A
// thread that holds one of the others may be about to allocate. But glibc takes these after the
// last fork handler, as of 2.43, so ours first makes sure that no such thread is left:
//
//   The lock on             Taken then since   Its holder allocates    So we first
//   the fork handlers       2.36               in __register_atfork    close a gate on that
//   the NSS configuration   2.33               never
//   the streams of popen    2.41               in popen                see it out: api/popen.h
//   the list of streams     always             in the program's code   take it: it is recursive
//   the action of SIGABRT   2.41               never
//
// All of it happens in the handler, so it covers the forks that libc makes itself, as in daemon.

#include "api/fork.h"

#include <sys/single_threaded.h>

#include "api/export.h"
#include "api/next_definition.h"
#include "api/popen.h"
#include "api/runtime.h"
#include "os/fork_gate.h"
#include "site/facts.h"

using ForkHandler = void (*)();

extern "C" {
// The pthread_atfork in libc itself. The usual one calls our __register_atfork, and so dlsym.
CLING_EXPORT int libc_pthread_atfork(ForkHandler prepare, ForkHandler parent, ForkHandler child);
}
asm(".symver libc_pthread_atfork, pthread_atfork@GLIBC_2.2.5");

namespace cling {
namespace {

using os::ForkGate;
using Register = int(ForkHandler, ForkHandler, ForkHandler, void*);

// An older glibc holds its lock on the handlers while they run. A thread inside the gate may then
// be waiting for us, and cannot allocate. Distributions backport, so the version does not tell.
constexpr uint64_t kRegistrationMilliseconds = 1000;

constinit ForkGate registration_gate;

constinit Next<Register> next_register("__register_atfork");
// Written once, before there is a second thread.
constinit Register* libc_register = nullptr;

// Later, dlsym might wait for a thread in dlopen that waits for our caller.
[[gnu::constructor]] void find_next_register() { next_register.get(); }

void take_locks() {
  // A lone thread needs no lock, and may be in a signal handler that interrupted it with one held.
  if (__libc_single_threaded != 0) return mode().prepare_fork();
  // The holder of that lock may wait for a thread in dlopen, whose constructors may register
  // handlers.
  lock_streams_for_fork();
  registration_gate.close(kRegistrationMilliseconds);
  mode().prepare_fork();
  // Attaching may allocate, which may take the site lock.
  heap::threads::own_heap();
  site::site_lock.lock_for_fork();
  heap::threads::lock_all();
}

void prepare_fork() {
  take_locks();
  mode().before_fork();
}

template <bool kIsChild>
void finish_fork() {
  kIsChild ? heap::threads::unlock_all_in_child() : heap::threads::unlock_all();
  site::site_lock.unlock_after_fork();
  mode().finish_fork(kIsChild);
  registration_gate.open(kIsChild);
  unlock_streams_after_fork(kIsChild);
}

// It does not go on to the next definition: that may be an interposer's which looks in libc.
int register_in_libc(ForkHandler prepare, ForkHandler parent, ForkHandler child, void* module) {
  const ForkGate::Visit visit(registration_gate);
  return libc_register(prepare, parent, child, module);
}

}  // namespace

void register_fork_handlers() {
  libc_pthread_atfork(prepare_fork, finish_fork<false>, finish_fork<true>);
}

void gate_libc_functions(const DynamicSymbols& libc) {
  libc_register = pointer_to<Register>(libc.address_of_definition("__register_atfork"));
  libc.redirect("__register_atfork", address_of(register_in_libc));
  redirect_popen(libc);
}

}  // namespace cling

// Every pthread_atfork comes here. The earliest handler is the last to run before a fork and the
// first after it, so the runtime starts now if nothing has allocated yet.
CLING_INTERPOSER int __register_atfork(ForkHandler prepare, ForkHandler parent, ForkHandler child,
                                       void* module) {
  using namespace cling;
  mode();
  Register* const next = next_register.get();
  const os::ForkGate::Visit visit(registration_gate);
  return next(prepare, parent, child, module);
}
