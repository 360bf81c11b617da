#include "api/patient_fork.h"

#include <cerrno>

#include "os/context.h"
#include "os/sealed.h"
#include "os/stop_signal.h"
#include "os/threads.h"

namespace cling::libc_fork {
namespace {

constexpr uint64_t kPatienceMilliseconds = 3;

// Written once, at start-up.
CLING_SEALED constinit Handlers inner{};
CLING_SEALED constinit Question needs_patience = nullptr;

constinit thread_local os::Alarm alarm;
constinit thread_local uint64_t patience = 0;

void on_alarm(const ucontext_t& interrupted) {
  // An old kernel starts a fork anew if a signal comes in the middle.
  if (!os::is_waiting_for_lock(interrupted)) return alarm.set(patience *= 2);
  const int saved_errno = errno;
  inner.parent();
  os::sleep_a_millisecond();
  inner.prepare();
  errno = saved_errno;
  alarm.set(patience = kPatienceMilliseconds);
}

void prepare() {
  inner.prepare();
  if (!os::is_single_threaded() && needs_patience() && alarm.create(on_alarm))
    alarm.set(patience = kPatienceMilliseconds);
}

void finish_in_parent() {
  alarm.destroy();
  inner.parent();
}

void finish_in_child() {
  alarm.forget();
  inner.child();
}

}  // namespace

Handlers with_patience(Handlers handlers, Question is_needed) {
  inner = handlers;
  needs_patience = is_needed;
  return {prepare, finish_in_parent, finish_in_child};
}

}  // namespace cling::libc_fork
