#include "api/static_signals.h"

#include <cerrno>

#include "api/export.h"
#include "os/signals.h"

// glibc's own signal. It is linked if siginterrupt is, whose setting it must follow.
extern "C" CLING_EXPORT [[gnu::weak]] sighandler_t __bsd_signal(int, sighandler_t);  // NOLINT

namespace cling::static_signals {
namespace {

sighandler_t exchange(int number, sighandler_t handler, unsigned flags) {
  if (handler == SIG_ERR) {
    errno = EINVAL;
    return SIG_ERR;
  }
  SignalAction action{};
  SignalAction old{};
  action.sa_handler = handler;
  action.sa_flags = static_cast<int>(flags);
  if (os::exchange_action(number, handler == SIG_HOLD ? nullptr : &action, &old) != 0)
    return SIG_ERR;
  return old.sa_handler;
}

}  // namespace

sighandler_t signal(int number, sighandler_t handler) {
  return __bsd_signal != nullptr ? __bsd_signal(number, handler)
                                 : exchange(number, handler, SA_RESTART);
}

sighandler_t sysv_signal(int number, sighandler_t handler) {
  return exchange(number, handler, SA_RESETHAND | SA_NODEFER);
}

sighandler_t sigset(int number, sighandler_t handler) {
  const sighandler_t old = exchange(number, handler, 0);
  if (old == SIG_ERR) return old;
  return os::set_blocked(number, handler == SIG_HOLD) ? SIG_HOLD : old;
}

int sigignore(int number) { return exchange(number, SIG_IGN, 0) == SIG_ERR ? -1 : 0; }

}  // namespace cling::static_signals
