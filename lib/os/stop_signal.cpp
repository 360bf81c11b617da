#include "os/stop_signal.h"

#include <sys/syscall.h>

#include <atomic>
#include <csignal>
#include <ctime>
#include <initializer_list>

#include "os/extent.h"
#include "os/processor.h"

namespace cling::os {
namespace {

using Handler = void (*)(int, siginfo_t*, void*);

// The kernel's form. glibc's sigaction refuses this signal.
struct Action {
  Handler handler;
  uint64_t flags;
  uintptr_t restorer;
  uint64_t mask;
};

constinit std::atomic<StopHandler> our_handler = nullptr;
constinit std::atomic<Alarm::Handler> alarm_handler = nullptr;
constinit std::atomic<Handler> next_handler = nullptr;

// Tells our signals from any other, even from those of a second copy of this library.
void* signature() { return &our_handler; }

void handle(int number, siginfo_t* info, void* context) {
  if (info->si_code == SI_TIMER && info->si_value.sival_ptr == &alarm_handler) {
    if (const Alarm::Handler handler = alarm_handler) handler(*static_cast<ucontext_t*>(context));
    return;
  }
  if (info->si_code != SI_TIMER || info->si_value.sival_ptr != signature())
    return next_handler.load()(number, info, context);
  our_handler.load()(
      {static_cast<uint32_t>(info->si_timerid), static_cast<uint32_t>(info->si_overrun)},
      *static_cast<const ucontext_t*>(context));
}

long exchange_action(const Action* wanted, Action* old) {
  return system_call(SYS_rt_sigaction, kStopSignal, address_of(wanted), address_of(old),
                     sizeof(uint64_t));
}

uint64_t change_mask(int how, uint64_t mask) {
  uint64_t old = 0;
  system_call(SYS_rt_sigprocmask, how, address_of(&mask), address_of(&old), sizeof(mask));
  return old;
}

}  // namespace

bool install_stop_handler(StopHandler handler) {
  // glibc installs its own just once, so ours stays in the chain.
  if (our_handler != nullptr) return true;
  Action action{};
  if (exchange_action(nullptr, &action) != 0 || (action.flags & SA_SIGINFO) == 0) return false;
  next_handler = action.handler;
  action.handler = handle;
  action.flags |= SA_ONSTACK | SA_RESTART;
  action.mask = ~uint64_t{0};
  if (exchange_action(&action, nullptr) != 0) return false;
  our_handler = handler;
  return true;
}

int send_stop_signal(int process, int thread, StopRequest request) {
  siginfo_t info{};
  info.si_signo = kStopSignal;
  // execve drops a pending signal only if it looks like a timer's. Any other would outlive its
  // handler and kill the new program.
  info.si_code = SI_TIMER;
  info.si_timerid = static_cast<int>(request.round);
  info.si_overrun = static_cast<int>(request.index);
  info.si_value.sival_ptr = signature();
  return static_cast<int>(
      -system_call(SYS_rt_tgsigqueueinfo, process, thread, kStopSignal, address_of(&info)));
}

bool Alarm::create(Handler handler) {
  alarm_handler = handler;
  sigevent event{};
  event.sigev_value.sival_ptr = &alarm_handler;
  event.sigev_signo = kStopSignal;
  event.sigev_notify = SIGEV_THREAD_ID;
  event._sigev_un._tid = static_cast<int>(system_call(SYS_gettid));
  return system_call(SYS_timer_create, CLOCK_MONOTONIC, address_of(&event), address_of(&timer_)) ==
         0;
}

void Alarm::set(uint64_t milliseconds) const {
  const itimerspec once{{},
                        {static_cast<time_t>(milliseconds / 1000),
                         static_cast<long>(milliseconds % 1000 * 1'000'000)}};
  system_call(SYS_timer_settime, static_cast<uintptr_t>(timer_), 0, address_of(&once));
}

void Alarm::destroy() {
  const int timer = timer_;
  forget();
  if (timer >= 0) system_call(SYS_timer_delete, static_cast<uintptr_t>(timer));
}

void Alarm::forget() {
  alarm_handler = nullptr;
  timer_ = -1;
}

uint64_t block_asynchronous_signals() {
  uint64_t mask = ~uint64_t{0};
  for (const int number : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS})
    mask &= ~(uint64_t{1} << (number - 1));
  return change_mask(SIG_BLOCK, mask);
}

void restore_signal_mask(uint64_t mask) { change_mask(SIG_SETMASK, mask); }

}  // namespace cling::os
