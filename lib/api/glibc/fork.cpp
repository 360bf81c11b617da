// glibc takes these locks after the last fork handler, as of 2.43:
//
//   The lock on             Taken then since   Its holder allocates    So we first
//   the fork handlers       2.36               in __register_atfork    close a gate on that
//   the NSS configuration   2.33               never
//   the streams of popen    2.41               in popen                see it out: popen.h
//   the list of streams     always             in the program's code   take it: it is recursive
//   the action of SIGABRT   2.41               never
//
// All of it happens in the handler, so it covers the forks that libc makes itself, as in daemon.
// The fork is patient if the gate does not clear, and in a static program, which has libc's
// __register_atfork in place of ours.

#include "api/fork.h"

#include <utility>

#include "api/export.h"
#include "api/glibc/popen.h"
#include "api/next_definition.h"
#include "api/patient_fork.h"
#include "api/runtime.h"
#include "os/fork_gate.h"
#include "os/sealed.h"

using cling::libc_fork::Handler;

CLING_INTERPOSER int __register_atfork(Handler, Handler, Handler, void*);  // NOLINT

namespace cling::libc_fork {
namespace {

using os::ForkGate;
using Register = int(Handler, Handler, Handler, void*);

// An older glibc holds its lock on the handlers while they run, so a thread inside the gate may be
// waiting for us. Distributions backport, so the version does not tell.
constexpr uint64_t kRegistrationMilliseconds = 2;

constinit ForkGate registration_gate;
constinit thread_local bool is_gate_clear = false;

// A static program that can fork has libc's function in place of ours.
int ignore_handlers(Handler, Handler, Handler, void*) { return 0; }

CLING_SEALED constinit Next<Register> next_register("__register_atfork", ignore_handlers);
// Written once, before there is a second thread.
CLING_SEALED constinit Register* libc_register = nullptr;

// Later, dlsym might wait for a thread in dlopen that waits for our caller.
[[gnu::constructor(102)]] void find_next_register() { next_register.keep(); }

int register_inside_gate(Register* function, Handler prepare, Handler parent, Handler child,
                         void* module) {
  const ForkGate::Visit visit(registration_gate);
  const bool was_registering = std::exchange(is_registering, true);
  const int result = function(prepare, parent, child, module);
  is_registering = was_registering;
  return result;
}

// It does not go on to the next definition: that may be an interposer's which looks in libc.
int register_in_libc(Handler prepare, Handler parent, Handler child, void* module) {
  return register_inside_gate(libc_register, prepare, parent, child, module);
}

}  // namespace

// Ours would call dlsym, which an allocation is no place for.
void register_handlers(Handlers handlers) {
  const auto [prepare, parent, child] =
      with_patience(handlers, [] { return !is_gate_clear || os::is_static_program(); });
  if (is_on_first_list()) {
    libc_register = pointer_to<Register>(find_in_libc("__register_atfork"));
    find_popen_in_libc();
  }
  (libc_register != nullptr ? libc_register : __register_atfork)(prepare, parent, child, nullptr);
}

// The holder of the streams may wait for a thread in dlopen, whose constructors may register
// handlers.
void keep_lock_holders_out() {
  lock_streams_for_fork();
  is_gate_clear = registration_gate.close(kRegistrationMilliseconds);
}

void let_lock_holders_in(bool is_child) {
  registration_gate.open(is_child);
  unlock_streams_after_fork(is_child);
}

void gate_functions(const DynamicSymbols& libc) {
  if (libc_register != nullptr) libc.redirect("__register_atfork", address_of(register_in_libc));
  redirect_popen(libc);
}

}  // namespace cling::libc_fork

// Every pthread_atfork comes here. The earliest handler is the last to run before a fork and the
// first after it, so the runtime starts now if nothing has allocated yet.
int __register_atfork(Handler prepare, Handler parent, Handler child, void* module) {
  using namespace cling::libc_fork;
  cling::mode();
  return register_inside_gate(next_register.get(), prepare, parent, child, module);
}
