#include "os/x86_64/rest_of_wait.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <cerrno>
#include <ctime>

#include "os/gates.h"
#include "os/interrupted_wait.h"
#include "os/pages.h"
#include "os/processor.h"

namespace cling::os {
namespace {

using Arguments = std::array<uintptr_t, 6>;

constexpr int64_t kSecond = 1'000'000'000;
// Longer than any process lives, and short enough for sums of nanoseconds.
constexpr time_t kForever = time_t{1} << 32;

// How a call is given its time limit.
enum class Limit : uint8_t {
  kNone,
  kMilliseconds,
  kTimespec,
  // The kernel writes the remainder back to these two.
  kUpdatedTimespec,
  kUpdatedTimeval,
  // It writes the remainder to where the next argument points.
  kSleep,
  kFutex,
  kRing,
  kOfReceiving,
  kOfSending,
};

struct Wait {
  uint16_t number;
  Limit limit;
  uint8_t argument;
};

// Older headers lack these.
constexpr uint16_t kIoPgetevents = 333;
constexpr uint16_t kIoUringEnter = 426;
constexpr uint16_t kEpollPwait2 = 441;

// The calls that SA_RESTART does not always restart.
constexpr Wait kWaits[] = {
    {SYS_pause, Limit::kNone, 0},
    {SYS_rt_sigsuspend, Limit::kNone, 0},
    {SYS_msgrcv, Limit::kNone, 0},
    {SYS_msgsnd, Limit::kNone, 0},
    {SYS_semop, Limit::kNone, 0},
    {SYS_splice, Limit::kNone, 0},
    {SYS_getrandom, Limit::kNone, 0},
    {SYS_poll, Limit::kMilliseconds, 2},
    {SYS_epoll_wait, Limit::kMilliseconds, 3},
    {SYS_epoll_pwait, Limit::kMilliseconds, 3},
    {kEpollPwait2, Limit::kTimespec, 3},
    {SYS_rt_sigtimedwait, Limit::kTimespec, 2},
    {SYS_semtimedop, Limit::kTimespec, 3},
    {SYS_io_getevents, Limit::kTimespec, 4},
    {kIoPgetevents, Limit::kTimespec, 4},
    {SYS_ppoll, Limit::kUpdatedTimespec, 2},
    {SYS_pselect6, Limit::kUpdatedTimespec, 4},
    {SYS_select, Limit::kUpdatedTimeval, 4},
    {SYS_nanosleep, Limit::kSleep, 0},
    {SYS_clock_nanosleep, Limit::kSleep, 2},
    {SYS_futex, Limit::kFutex, 3},
    {kIoUringEnter, Limit::kRing, 4},
    {SYS_read, Limit::kOfReceiving, 0},
    {SYS_readv, Limit::kOfReceiving, 0},
    {SYS_recvfrom, Limit::kOfReceiving, 0},
    {SYS_recvmsg, Limit::kOfReceiving, 0},
    {SYS_recvmmsg, Limit::kOfReceiving, 0},
    {SYS_accept, Limit::kOfReceiving, 0},
    {SYS_accept4, Limit::kOfReceiving, 0},
    {SYS_write, Limit::kOfSending, 0},
    {SYS_writev, Limit::kOfSending, 0},
    {SYS_sendto, Limit::kOfSending, 0},
    {SYS_sendmsg, Limit::kOfSending, 0},
    {SYS_sendmmsg, Limit::kOfSending, 0},
    {SYS_sendfile, Limit::kOfSending, 0},
    {SYS_connect, Limit::kOfSending, 0},
};

const Wait* find_wait(long number) {
  for (const Wait& wait : kWaits)
    if (wait.number == number) return &wait;
  return nullptr;
}

// EINTR if a handler of the program's has run since `handlers_before` was counted. A handler that
// comes between the comparison and the call sends the thread back to the comparison.
[[gnu::noinline]] long call_unless_handled(long number, const Arguments& arguments,
                                           uint32_t handlers_before) {
  register uintptr_t r10 asm("r10") = arguments[3];
  register uintptr_t r8 asm("r8") = arguments[4];
  register uintptr_t r9 asm("r9") = arguments[5];
  asm volatile(R"(
    .globl cling_before_wait, cling_after_wait
    .hidden cling_before_wait, cling_after_wait
  cling_before_wait:
    cmp %[before], %[now]
    cmovne %[interrupted], %%rax
    jne 1f
    syscall
  cling_after_wait:
  1:)"
               : "+&a"(number)
               : "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(r10), "r"(r8),
                 "r"(r9), [before] "r"(handlers_before), [now] "m"(handlers_run),
                 [interrupted] "r"(long{-EINTR})
               : "rcx", "r11", "memory");
  return number;
}

class Waiter {
 public:
  explicit Waiter(const InterruptedCall& call)
      : call_(call), arguments_(call.arguments), start_(static_cast<int64_t>(call.nanoseconds)) {}

  long run(const Wait& wait) {
    uintptr_t& limit = arguments_[wait.argument];
    switch (wait.limit) {
      case Limit::kMilliseconds:
        return wait_in_milliseconds(limit);
      case Limit::kTimespec:
        return wait_for(limit);
      case Limit::kUpdatedTimespec:
        return wait_and_update(limit, 1);
      case Limit::kUpdatedTimeval:
        return wait_and_update(limit, 1000);
      case Limit::kSleep:
        return sleep(limit, arguments_[wait.argument + 1]);
      case Limit::kFutex:
        // Only FUTEX_WAIT has a relative limit.
        return (arguments_[1] & 0x7f) == 0 ? wait_for(limit) : repeat();
      case Limit::kRing:
        return wait_on_ring(limit);
      case Limit::kOfReceiving:
        return wait_on_socket(SO_RCVTIMEO, POLLIN);
      case Limit::kOfSending:
        return wait_on_socket(SO_SNDTIMEO, POLLOUT);
      default:
        return repeat();
    }
  }

 private:
  int64_t now() const {
    timespec time;
    system_call(SYS_clock_gettime, clock_, address_of(&time));
    return time.tv_sec * kSecond + time.tv_nsec;
  }

  // A timeval has the same form, with a `unit` of 1,000 nanoseconds.
  void set_length(const timespec& length, int64_t unit = 1) {
    length_ =
        (length.tv_sec < kForever ? length.tv_sec : kForever) * kSecond + length.tv_nsec * unit;
  }

  // In such units, rounded up.
  int64_t left(int64_t unit) const {
    const int64_t nanoseconds = start_ + length_ - now();
    return nanoseconds > 0 ? (nanoseconds + unit - 1) / unit : 0;
  }

  void update_remainder(int64_t unit = 1) {
    const int64_t units = left(unit);
    remainder_ = {units / (kSecond / unit), units % (kSecond / unit)};
  }

  long call() const { return call_unless_handled(call_.number, arguments_, call_.handlers_run); }

  long repeat() const {
    long result = kStoppedAgain;
    while (result == kStoppedAgain) result = call();
    return result;
  }

  long wait_in_milliseconds(uintptr_t& limit) {
    constexpr int64_t kMillisecond = 1'000'000;
    if (static_cast<int>(limit) < 0) return repeat();
    length_ = static_cast<int>(limit) * kMillisecond;
    long result = kStoppedAgain;
    while (result == kStoppedAgain) {
      limit = static_cast<uintptr_t>(left(kMillisecond));
      result = call();
    }
    return result;
  }

  long wait_for(uintptr_t& limit, int64_t unit = 1) {
    if (limit == 0) return repeat();
    set_length(*pointer_to<const timespec>(limit), unit);
    limit = address_of(&remainder_);
    long result = kStoppedAgain;
    while (result == kStoppedAgain) {
      update_remainder(unit);
      result = call();
    }
    return result;
  }

  long wait_and_update(uintptr_t& limit, int64_t unit) {
    const uintptr_t programs = limit;
    const long result = wait_for(limit, unit);
    // The kernel too puts up with a limit that it cannot write.
    if (programs != 0 && is_writable(programs)) *pointer_to<timespec>(programs) = remainder_;
    return result;
  }

  long sleep(uintptr_t& limit, uintptr_t remainder) {
    if (call_.number == SYS_clock_nanosleep) {
      if ((arguments_[1] & TIMER_ABSTIME) != 0) return repeat();
      const auto clock = static_cast<clockid_t>(arguments_[0]);
      if (clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID) {
        clock_ = arguments_[0];
        start_ = now();
      }
    }
    if (remainder != 0) limit = remainder;
    return wait_for(limit);
  }

  long wait_on_ring(uintptr_t& extension) {
    // IORING_ENTER_EXT_ARG, and the two flags that make its limit absolute or put it elsewhere.
    constexpr uintptr_t kHasExtension = 8;
    constexpr uintptr_t kChangeItsMeaning = 32 | 64;
    if ((arguments_[3] & (kHasExtension | kChangeItsMeaning)) != kHasExtension) return repeat();
    auto copy = *pointer_to<const std::array<uintptr_t, 3>>(extension);
    extension = address_of(&copy);
    return wait_for(copy[2]);
  }

  // The limit is the socket's, so a poll waits for what is left of it.
  long wait_on_socket(int option, short events) {
    socklen_t size = sizeof(remainder_);
    if (system_call(SYS_getsockopt, arguments_[0], SOL_SOCKET, option, address_of(&remainder_),
                    address_of(&size)) != 0)
      return repeat();
    set_length(remainder_, 1000);
    if (length_ == 0) return repeat();
    pollfd socket{static_cast<int>(arguments_[0]), events, 0};
    const Arguments poll{address_of(&socket), 1, address_of(&remainder_)};
    for (;;) {
      update_remainder();
      const long ready = call_unless_handled(SYS_ppoll, poll, call_.handlers_run);
      if (ready == kStoppedAgain) continue;
      if (ready < 0) return ready;
      if (ready == 0) return call_.number == SYS_connect ? -EINPROGRESS : -EAGAIN;
      if (const long result = call(); result != kStoppedAgain) return result;
      if (left(1) == 0) return -EAGAIN;
    }
  }

  const InterruptedCall& call_;
  Arguments arguments_;
  uintptr_t clock_ = CLOCK_MONOTONIC;
  int64_t start_;
  int64_t length_ = 0;
  timespec remainder_{};
};

}  // namespace

bool is_wait(long number) { return find_wait(number) != nullptr; }

[[gnu::used]] long wait_again(const InterruptedCall& call) {
  return Waiter(call).run(*find_wait(call.number));
}

}  // namespace cling::os
