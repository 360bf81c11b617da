// A scan neither shortens nor stretches a wait.
#include "hosts/waits.h"

#include <dlfcn.h>
#include <semaphore.h>
#include <sys/msg.h>
#include <sys/select.h>
#include <sys/time.h>

#include <csetjmp>

namespace {

sigset_t no_signals() {
  sigset_t set;
  sigemptyset(&set);
  return set;
}

constexpr Wait kWaitsOfLibc[] = {
    {"usleep", [](int ms) { return error_of(usleep(static_cast<unsigned>(ms) * 1000)); }, 0},
    {"nanosleep", [](int ms) { return error_of(nanosleep(temporary(span_of(ms)), nullptr)); }, 0},
    {"clock_nanosleep",
     [](int ms) { return clock_nanosleep(CLOCK_MONOTONIC, 0, temporary(span_of(ms)), nullptr); },
     0},
    {"poll", [](int ms) { return error_of(poll(nullptr, 0, ms)); }, 0},
    {"ppoll", [](int ms) { return error_of(ppoll(nullptr, 0, temporary(span_of(ms)), nullptr)); },
     0},
    {"select",
     [](int ms) {
       return error_of(select(0, nullptr, nullptr, nullptr, temporary(timeval_of(ms))));
     },
     0},
    {"pselect",
     [](int ms) {
       return error_of(pselect(0, nullptr, nullptr, nullptr, temporary(span_of(ms)), nullptr));
     },
     0},
    {"epoll_wait",
     [](int ms) { return error_of(epoll_wait(epoll_create1(0), temporary(epoll_event{}), 1, ms)); },
     0},
    {"epoll_pwait",
     [](int ms) {
       return error_of(
           epoll_pwait(epoll_create1(0), temporary(epoll_event{}), 1, ms, temporary(no_signals())));
     },
     0},
    {"semtimedop",
     [](int ms) {
       return with_semaphore([ms](int set, sembuf* take) {
         return error_of(semtimedop(set, take, 1, temporary(span_of(ms))));
       });
     },
     EAGAIN},
    {"recv",
     [](int ms) { return error_of(recv(silent_socket(SO_RCVTIMEO, ms), temporary(0), 1, 0)); },
     EAGAIN},
    {"write", [](int ms) { return error_of(write(silent_socket(SO_SNDTIMEO, ms), "", 1)); },
     EAGAIN},
    {"sleep", [](int) { return sleep(1000) != 0 ? EINTR : 0; }, kHasNoLimit},
    {"pause", [](int) { return error_of(pause()); }, kHasNoLimit},
    {"sigsuspend", [](int) { return error_of(sigsuspend(temporary(no_signals()))); }, kHasNoLimit},
    {"msgrcv",
     [](int) {
       const int queue = msgget(IPC_PRIVATE, 0600);
       const int error = error_of(msgrcv(queue, temporary(std::array<long, 2>{}), 1, 0, 0));
       msgctl(queue, IPC_RMID, nullptr);
       return error;
     },
     kHasNoLimit},
};

// Some versions of libc go on with these after a signal of the program's.
constexpr Wait kPersistentWaits[] = {
    {"sigtimedwait",
     [](int ms) {
       return error_of(sigtimedwait(temporary(no_signals()), nullptr, temporary(span_of(ms))));
     },
     EAGAIN},
    {"sem_timedwait",
     [](int ms) {
       sem_t never;
       sem_init(&never, 0, 0);
       return error_of(sem_timedwait(&never, temporary(after(ms + 1, CLOCK_REALTIME))));
     },
     ETIMEDOUT},
};

struct ThroughSyscall {
  template <long kNumber, class... Arguments>
  static int call(Arguments... arguments) {
    return error_of(syscall(kNumber, (long)arguments...));  // NOLINT(google-readability-casting)
  }
};

void spin_until(const std::atomic<bool>& flag) {
  while (!flag) continue;
}

}  // namespace

CASE(scan_leaves_waits_whole) {
  expect_whole(kWaitsOfLibc);
  expect_whole(kPersistentWaits, 100);
  expect_ended_only_by_own_signal(kWaitsOfLibc);
}

CASE(scan_leaves_waits_in_syscall_whole) {
  expect_whole(kWaitsByNumber<ThroughSyscall>);
  expect_ended_only_by_own_signal(kWaitsByNumber<ThroughSyscall>);
}

CASE(scan_leaves_transfers_whole) {
  constexpr size_t kPiece = 64 * KIB;
  constexpr size_t kWhole = 16 * kPiece;
  std::array<int, 2> ends{};
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0, "setup: no sockets");
  std::thread peer([&] {
    char* buffer = fenced(kWhole);
    CHECK(write(ends[1], buffer, kWhole) == kWhole, "a write was cut short");
    CHECK(recv(ends[1], buffer, kWhole, MSG_WAITALL) == kWhole, "a recv was cut short");
  });
  char* piece = fenced(kPiece);
  for (size_t moved = 0; moved < 2 * kWhole; moved += kPiece) {
    const ssize_t size =
        moved < kWhole ? recv(ends[0], piece, kPiece, MSG_WAITALL) : write(ends[0], piece, kPiece);
    CHECK(size == kPiece, "setup: cannot move a piece");
    scan_once();
  }
  peer.join();
}

// The kernel prefers the first thread, and programs rely on that.
CASE(scan_leaves_an_alarm_to_the_first_thread) {
  static thread_local volatile sig_atomic_t has_rung = 0;
  struct sigaction action{};
  action.sa_handler = [](int) { has_rung = 1; };
  sigaction(SIGALRM, &action, nullptr);
  const Scanning scanning;
  const itimerval period{timeval_of(7), timeval_of(7)};
  setitimer(ITIMER_REAL, &period, nullptr);
  for (int round = 0; round < 20; ++round) {
    has_rung = 0;
    CHECK(pause() < 0 && has_rung, "pause ended without a signal");
  }
}

CASE(scan_after_a_jump_out_of_a_wait) {
  static sigjmp_buf out;
  static std::atomic<bool> has_jumped = false;
  static std::atomic<bool> is_done = false;
  const auto jump = [](int) { siglongjmp(out, 1); };
  // As a library does that was opened with RTLD_DEEPBIND.
  void* libc = dlopen("libc.so.6", RTLD_NOW | RTLD_NOLOAD);
  const auto set =
      libc != nullptr ? reinterpret_cast<decltype(&signal)>(dlsym(libc, "signal")) : signal;
  set(SIGUSR1, jump);
  CHECK(set(SIGUSR1, jump) == +jump, "the program does not get its own handler back");
  std::atomic<bool> is_ready = false;
  std::thread thread([&] {
    if (sigsetjmp(out, 1) == 0)
      for (is_ready = true;;) pause();
    has_jumped = true;
    // A scan that took this thread for asleep would read what it unmaps.
    while (!is_done) munmap(paint(fenced(MIB), MIB, 1), MIB);
  });
  spin_until(is_ready);
  usleep(10'000);
  pthread_kill(thread.native_handle(), SIGUSR1);
  spin_until(has_jumped);
  set(SIGUSR1, SIG_DFL);
  for (int round = 0; round < 20; ++round) scan_once();
  is_done = true;
  thread.join();
}

CASE(scan_beside_cancelled_waits) {
  static std::atomic<int> cleaned = 0;
  const Scanning scanning;
  for (int round = 0; round < 30; ++round) {
    pthread_t thread{};
    const auto body = [](void*) -> void* {
      const auto clean = [](void*) {
        scan_once();
        ++cleaned;
      };
      pthread_cleanup_push(clean, nullptr);
      for (;;) poll(nullptr, 0, 1000);
      pthread_cleanup_pop(0);
    };
    CHECK(pthread_create(&thread, nullptr, body, nullptr) == 0, "setup: no thread");
    usleep(static_cast<unsigned>(round) * 100);
    if (round % 2 == 0) scan_once();
    pthread_cancel(thread);
    pthread_join(thread, nullptr);
    CHECK(cleaned == round + 1, "a cancelled thread has not cleaned up");
  }
}
