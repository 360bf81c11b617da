#include "os/lock.h"

#include <sys/syscall.h>

#include "os/extent.h"
#include "os/processor.h"
#include "os/threads.h"

namespace cling::os {

void Lock::wait_and_lock() {
  if (forking_thread_ == thread_identity()) return;

  // Most critical sections are shorter than a sleep and a wake-up.
  constexpr int kSpins = 100;
  for (int spin = 0; spin < kSpins; ++spin) {
    relax();
    if (state_ == kFree && try_lock()) return;
  }
  while (state_.exchange(kContended) != kFree)
    system_call(SYS_futex, address_of(&state_), kFutexWait, kContended);
}

void Lock::wake_one() { system_call(SYS_futex, address_of(&state_), kFutexWake, 1); }

void Lock::lock_for_fork() {
  if (is_single_threaded()) return;
  lock();
  forking_thread_ = thread_identity();
}

void Lock::unlock_after_fork() {
  if (forking_thread_ != thread_identity()) return;
  forking_thread_ = 0;
  unlock();
}

}  // namespace cling::os
