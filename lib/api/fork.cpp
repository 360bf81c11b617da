// A fork must take the allocator's locks after all others, as it takes those of glibc's malloc. A
// thread that holds one of the others may be about to allocate. But glibc takes these after the
// last fork handler, as of 2.43, so ours first makes sure that no such thread is left:
//
//   The lock on             Taken then since   Its holder allocates    So we first
//   the fork handlers       2.36               in __register_atfork    close a gate on that
//   the NSS configuration   2.33               never
//   the streams of popen    2.41               in popen                close a gate on that
//   the list of streams     always             in the program's code   take it: it is recursive
//   the action of SIGABRT   2.41               never
//
// All of it happens in the handler, so it covers the forks that libc makes itself, as in daemon.

#include "api/fork.h"

#include <sys/single_threaded.h>

#include <cstdio>

#include "api/export.h"
#include "api/next_definition.h"
#include "api/runtime.h"
#include "os/fork_gate.h"
#include "site/facts.h"

using ForkHandler = void (*)();

extern "C" {
CLING_EXPORT void _IO_list_lock();
CLING_EXPORT void _IO_list_unlock();
CLING_EXPORT void _IO_list_resetlock();
// The pthread_atfork in libc itself. The usual one calls our __register_atfork, and so dlsym.
CLING_EXPORT int libc_pthread_atfork(ForkHandler prepare, ForkHandler parent, ForkHandler child);
}
asm(".symver libc_pthread_atfork, pthread_atfork@GLIBC_2.2.5");

namespace cling {
namespace {

using os::ForkGate;
using Register = int(ForkHandler, ForkHandler, ForkHandler, void*);
using OpenPipe = FILE*(const char*, const char*);

// An older glibc holds its lock on the handlers while they run. A thread inside the gate may then
// be waiting for us, and cannot allocate. Distributions backport, so the version does not tell.
constexpr uint64_t kRegistrationMilliseconds = 1000;

constinit ForkGate registration_gate;
constinit ForkGate pipe_gate;

constinit Next<Register> next_register("__register_atfork");
constinit Next<OpenPipe> next_popen("popen");
// Written once, at start-up.
constinit Register* libc_register = nullptr;
constinit OpenPipe* libc_popen = nullptr;

// Under the lock that it stands for.
constinit bool has_locked_streams = false;

// Later, dlsym might wait for a thread in dlopen that waits for our caller.
[[gnu::constructor]] void find_next_definitions() {
  next_register.get();
  next_popen.get();
}

template <class Function, class... Arguments>
auto call_inside(ForkGate& gate, Function* function, Arguments... arguments) {
  const ForkGate::Visit visit(gate);
  return function(arguments...);
}

void take_locks() {
  // A lone thread needs no lock, and may be in a signal handler that interrupted it with one held.
  if (__libc_single_threaded != 0) return mode().prepare_fork();
  // popen needs the list of streams. The holder of either may wait for a thread in dlopen, whose
  // constructors may register handlers.
  pipe_gate.close(ForkGate::kForEver);
  _IO_list_lock();
  has_locked_streams = true;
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
  if (std::exchange(has_locked_streams, false)) kIsChild ? _IO_list_resetlock() : _IO_list_unlock();
  pipe_gate.open(kIsChild);
}

int register_in_libc(ForkHandler prepare, ForkHandler parent, ForkHandler child, void* module) {
  return call_inside(registration_gate, libc_register, prepare, parent, child, module);
}

FILE* popen_in_libc(const char* command, const char* type) {
  return call_inside(pipe_gate, libc_popen, command, type);
}

}  // namespace

void register_fork_handlers() {
  libc_pthread_atfork(prepare_fork, finish_fork<false>, finish_fork<true>);
}

// These do not go on to the next definition: that may be an interposer's which looks in libc.
void gate_libc_functions(const DynamicSymbols& libc) {
  libc_register = pointer_to<Register>(libc.address_of_definition("__register_atfork"));
  libc_popen = pointer_to<OpenPipe>(libc.address_of_definition("popen"));
  libc.redirect("__register_atfork", address_of(register_in_libc));
  libc.redirect("popen", address_of(popen_in_libc));
}

}  // namespace cling

// Every pthread_atfork comes here. The earliest handler is the last to run before a fork and the
// first after it, so the runtime starts now if nothing has allocated yet.
CLING_INTERPOSER int __register_atfork(ForkHandler prepare, ForkHandler parent, ForkHandler child,
                                       void* module) {
  using namespace cling;
  mode();
  return call_inside(registration_gate, next_register.get(), prepare, parent, child, module);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
CLING_INTERPOSER FILE* popen(const char* command, const char* type) {
  return cling::call_inside(cling::pipe_gate, cling::next_popen.get(), command, type);
}
