// Where C libraries differ, and where a static program has the allocator's functions for libc's.

#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "process/work.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace {

volatile sig_atomic_t deliveries;
void count_delivery(int /*number*/) { deliveries = deliveries + 1; }

int flags_of(int number) {
  struct sigaction action{};
  sigaction(number, nullptr, &action);
  return action.sa_flags;
}

}  // namespace

CASE(older_signal_functions) {
  for (const int number : {SIGUSR1, SIGSEGV}) {
    deliveries = 0;
    CHECK(signal(number, count_delivery) == SIG_DFL, "signal gave another old handler");
    CHECK(flags_of(number) & SA_RESTART, "signal does not restart calls");
    CHECK(sigset(number, SIG_HOLD) == count_delivery, "sigset gave another old handler");
    raise(number);
    CHECK(deliveries == 0, "a held signal was delivered");
    CHECK(sigset(number, count_delivery) == SIG_HOLD, "sigset does not say that it was held");
    CHECK(deliveries == 1, "a released signal was not delivered");
    CHECK(sigignore(number) == 0 && signal(number, SIG_DFL) == SIG_IGN, "it was not ignored");
  }
  CHECK(signal(SIGKILL, count_delivery) == SIG_ERR, "SIGKILL got a handler");
}

// musl takes the signal that stops threads at its first pthread_cancel.
CASE(first_cancellation_comes_late) {
  const Crowd crowd;
  for (int round = 0; round < 4; round++) {
    for (int i = 0; i < 1000; i++) free(must(malloc(64 * KIB)));
    const pthread_t sleeper = start([](void*) -> void* {
      for (;;) pause();
    });
    usleep(1000);
    pthread_cancel(sleeper);
    CHECK(join(sleeper) == PTHREAD_CANCELED, "the thread was not cancelled");
  }
}

// musl's child still lists the robust mutexes of the parent's thread, and follows them as it ends.
CASE(forking_thread_ends_before_its_process) {
  work();
  const pid_t child = fork();
  if (child == 0) {
    // The kernel clears this as the thread ends. musl 1.2.3 hangs in a join of it, with any malloc.
    static std::atomic<int> is_alive = 1;
    syscall(SYS_set_tid_address, &is_alive);
    start([](void*) -> void* {
      while (is_alive) usleep(1000);
      work();
      _exit(0);
    });
    pthread_exit(nullptr);
  }
  int status = -1;
  CHECK(waitpid(child, &status, 0) == child && status == 0, "the child ended with %#x", status);
}
