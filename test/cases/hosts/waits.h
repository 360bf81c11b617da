// Waits for something that never happens, and what they must do while another thread scans.
#pragma once

#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/ipc.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <span>
#include <vector>

#include "hosts/scanning.h"

struct Wait {
  const char* name;
  // Returns 0 or the number of the error.
  int (*call)(int milliseconds);
  int error_at_limit;
};

inline constexpr int kHasNoLimit = -1;
// FUTEX_WAIT_PRIVATE and FUTEX_WAIT_BITSET_PRIVATE.
inline constexpr int kFutexWait = 128;
inline constexpr int kFutexWaitUntil = 137;

inline int error_of(long result) { return result < 0 ? errno : 0; }

// An argument that lasts until the end of the statement.
template <class T>
T* temporary(T&& value) {
  return &value;
}

inline timespec span_of(int milliseconds) {
  return {milliseconds / 1000, milliseconds % 1000 * 1'000'000L};
}

inline timeval timeval_of(int milliseconds) {
  return {milliseconds / 1000, milliseconds % 1000 * 1000L};
}

inline timespec after(int milliseconds, clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  const long nanoseconds = time.tv_nsec + milliseconds * 1'000'000L;
  return {time.tv_sec + nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
}

inline int silent_socket(int option, int milliseconds) {
  std::array<int, 2> ends{};
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0, "setup: no sockets");
  // The kernel counts this limit in ticks, of which the first may be nearly over.
  const timeval limit = timeval_of(milliseconds + 20);
  setsockopt(ends[0], SOL_SOCKET, option, &limit, sizeof(limit));
  static constexpr std::array<char, 4 * KIB> kFilling{};
  while (send(ends[0], kFilling.data(), kFilling.size(), MSG_DONTWAIT) > 0) continue;
  return ends[0];
}

template <class Call>
int with_semaphore(const Call& call) {
  const int set = semget(IPC_PRIVATE, 1, 0600);
  CHECK(set >= 0, "setup: no System V semaphores");
  const int error = call(set, temporary(sembuf{0, -1, 0}));
  semctl(set, 0, IPC_RMID);
  return error;
}

// `Caller::call<number>(...)` makes a system call, and returns 0 or the number of the error.
template <class Caller>
inline constexpr Wait kWaitsByNumber[] = {
    {"nanosleep",
     [](int ms) { return Caller::template call<SYS_nanosleep>(temporary(span_of(ms)), 0); }, 0},
    {"clock_nanosleep",
     [](int ms) {
       timespec left = span_of(ms);
       return Caller::template call<SYS_clock_nanosleep>(CLOCK_MONOTONIC, 0, &left, &left);
     },
     0},
    {"clock_nanosleep until a time",
     [](int ms) {
       const timespec end = after(ms, CLOCK_MONOTONIC);
       return Caller::template call<SYS_clock_nanosleep>(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, 0);
     },
     0},
    {"ppoll",
     [](int ms) { return Caller::template call<SYS_ppoll>(0, 0, temporary(span_of(ms)), 0, 8); },
     0},
    {"pselect6",
     [](int ms) {
       timespec left = span_of(ms);
       const int error = Caller::template call<SYS_pselect6>(0, 0, 0, 0, &left, 0);
       CHECK(error != 0 || (left.tv_sec == 0 && left.tv_nsec == 0), "pselect6 has time left");
       return error;
     },
     0},
    {"epoll_pwait",
     [](int ms) {
       return Caller::template call<SYS_epoll_pwait>(epoll_create1(0), temporary(epoll_event{}), 1,
                                                     ms, 0, 8);
     },
     0},
    {"futex",
     [](int ms) {
       return Caller::template call<SYS_futex>(temporary(0), kFutexWait, 0, temporary(span_of(ms)));
     },
     ETIMEDOUT},
    {"futex until a time",
     [](int ms) {
       const timespec end = after(ms, CLOCK_MONOTONIC);
       return Caller::template call<SYS_futex>(temporary(0), kFutexWaitUntil, 0, &end, 0, -1);
     },
     ETIMEDOUT},
    {"rt_sigtimedwait",
     [](int ms) {
       return Caller::template call<SYS_rt_sigtimedwait>(temporary(0L), 0, temporary(span_of(ms)),
                                                         8);
     },
     EAGAIN},
    {"semtimedop",
     [](int ms) {
       return with_semaphore([ms](int set, sembuf* take) {
         return Caller::template call<SYS_semtimedop>(set, take, 1, temporary(span_of(ms)));
       });
     },
     EAGAIN},
    {"read",
     [](int ms) {
       return Caller::template call<SYS_read>(silent_socket(SO_RCVTIMEO, ms), temporary(0), 1);
     },
     EAGAIN},
    {"sendto",
     [](int ms) {
       return Caller::template call<SYS_sendto>(silent_socket(SO_SNDTIMEO, ms), temporary(0), 1, 0,
                                                0, 0);
     },
     EAGAIN},
    {"rt_sigsuspend",
     [](int) { return Caller::template call<SYS_rt_sigsuspend>(temporary(0L), 8); }, kHasNoLimit},
};

// A wait that each scan starts anew never ends, and the case then runs out of time.
inline void expect_whole(std::span<const Wait> waits, int milliseconds = 200) {
  using std::chrono::steady_clock;
  const Scanning scanning;
  std::vector<std::thread> threads;
  for (const Wait& wait : waits) {
    if (wait.error_at_limit == kHasNoLimit) continue;
    threads.emplace_back([&] {
      const steady_clock::time_point start = steady_clock::now();
      const int error = wait.call(milliseconds);
      CHECK(error == wait.error_at_limit, "%s ended with error %d", wait.name, error);
      CHECK(steady_clock::now() - start >= std::chrono::milliseconds(milliseconds),
            "%s was cut short", wait.name);
    });
  }
  for (std::thread& thread : threads) thread.join();
}

// A signal can come before its thread has begun to wait, so each gets them until it has left.
inline void expect_ended_only_by_own_signal(std::span<const Wait> waits) {
  static thread_local volatile sig_atomic_t has_had_signal = 0;
  struct sigaction action{};
  action.sa_handler = [](int) { has_had_signal = 1; };
  sigaction(SIGUSR1, &action, nullptr);
  const Scanning scanning;
  std::vector<std::thread> threads;
  std::atomic<size_t> ended = 0;
  for (const Wait& wait : waits) {
    threads.emplace_back([&] {
      const int error = wait.call(1'000'000);
      CHECK(error == EINTR, "%s ended with error %d", wait.name, error);
      CHECK(has_had_signal, "%s was interrupted, but not by the program", wait.name);
      ++ended;
    });
  }
  for (usleep(100'000); ended != waits.size(); usleep(10'000))
    for (std::thread& thread : threads) pthread_kill(thread.native_handle(), SIGUSR1);
  for (std::thread& thread : threads) thread.join();
}
