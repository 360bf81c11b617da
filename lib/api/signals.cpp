// sigaction and its older relatives. They pass every call on. A mode that watches for
// faults keeps its handler in front of the program's for SIGSEGV, and one that stops threads puts a
// gate in front of each handler. The program sees neither.

#include "api/export.h"
#include "api/next_definition.h"
#include "api/static_signals.h"
#include "guard/faults.h"
#include "os/gates.h"
#include "os/sealed.h"

namespace cling {
namespace {

using NextSignal = Next<sighandler_t(int, sighandler_t)>;

CLING_SEALED constinit Next<decltype(os::exchange_action)> next_sigaction("sigaction",
                                                                          os::exchange_action);
CLING_SEALED constinit Next<int(int)> next_sigignore("sigignore", static_signals::sigignore);
CLING_SEALED constinit NextSignal next_signal("signal", static_signals::signal);
CLING_SEALED constinit NextSignal next_sysv_signal("__sysv_signal", static_signals::sysv_signal);
CLING_SEALED constinit NextSignal next_sigset("sigset", static_signals::sigset);

// dlsym is not safe in a signal handler or after vfork, where these functions are called. Only
// constructors that run before this one can come to look a name up later.
[[gnu::constructor(102)]] void find_next_definitions() {
  next_sigaction.keep();
  next_sigignore.keep();
  next_signal.keep();
  next_sysv_signal.keep();
  next_sigset.keep();
}

bool is_watched(int signal) { return signal == SIGSEGV && guard::is_watching_faults(); }

int set_action(int signal, const SignalAction* action, SignalAction* old_action) {
  const bool has_stand_in = is_watched(signal);
  if (!has_stand_in && !os::are_handlers_gated())
    return next_sigaction.get()(signal, action, old_action);
  SignalAction replacement{};
  if (action != nullptr)
    replacement = os::with_gate(has_stand_in ? guard::with_stand_in(*action) : *action);
  const int result = next_sigaction.get()(signal, action ? &replacement : nullptr, old_action);
  if (result == 0 && old_action != nullptr)
    *old_action = guard::without_stand_in(os::without_gate(*old_action));
  return result;
}

// libc knows which flags and mask each of these functions implies, so it goes first.
sighandler_t set_handler(const NextSignal& next, int signal, sighandler_t handler) {
  if (!is_watched(signal) && !os::are_handlers_gated()) return next.get()(signal, handler);
  SignalAction action{};
  action.sa_handler = handler;
  action.sa_handler = next.get()(signal, os::with_gate(action).sa_handler);
  if (is_watched(signal)) guard::adopt_fault_action();
  return guard::without_stand_in(os::without_gate(action)).sa_handler;
}

int ignore(int signal) {
  const int result = next_sigignore.get()(signal);
  if (is_watched(signal)) guard::adopt_fault_action();
  return result;
}

}  // namespace
}  // namespace cling

CLING_INTERPOSER int sigaction(int number, const cling::SignalAction* action,
                               cling::SignalAction* old_action) {
  return cling::set_action(number, action, old_action);
}

CLING_INTERPOSER sighandler_t signal(int number, sighandler_t handler) {
  return cling::set_handler(cling::next_signal, number, handler);
}

CLING_INTERPOSER sighandler_t bsd_signal(int number, sighandler_t handler) {
  return cling::set_handler(cling::next_signal, number, handler);
}

CLING_INTERPOSER sighandler_t ssignal(int number, sighandler_t handler) {
  return cling::set_handler(cling::next_signal, number, handler);
}

CLING_INTERPOSER sighandler_t sysv_signal(int number, sighandler_t handler) {
  return cling::set_handler(cling::next_sysv_signal, number, handler);
}

// What `signal` means in a program compiled as strict ISO C.
CLING_INTERPOSER sighandler_t __sysv_signal(int number, sighandler_t handler) {
  return cling::set_handler(cling::next_sysv_signal, number, handler);
}

CLING_INTERPOSER sighandler_t sigset(int number, sighandler_t handler) {
  return cling::set_handler(cling::next_sigset, number, handler);
}

CLING_INTERPOSER int sigignore(int number) { return cling::ignore(number); }
