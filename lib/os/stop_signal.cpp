#include "os/stop_signal.h"

#include <sys/syscall.h>

#include <array>
#include <atomic>
#include <csignal>
#include <ctime>
#include <initializer_list>
#include <utility>

#include "os/extent.h"
#include "os/interrupted_wait.h"
#include "os/process.h"
#include "os/processor.h"
#include "os/signals.h"

namespace cling::os {
namespace {

constexpr uint64_t kHasRestorer = 0x04000000;

struct Event {
  const void* value;
  int signal;
  int kind;
  int thread;
  std::array<int, 11> padding{};
};

constinit Mangled<StopHandler> our_handler;
constinit thread_local std::array<Mangled<Alarm::Handler>, 2> alarm_handlers{};
constinit Mangled<Handler> next_handler;
constinit std::atomic<bool> is_installing = false;

// Tells our signals from any other, even from those of a second copy of this library.
void* signature() { return &our_handler; }

void handle(int number, siginfo_t* info, void* context) {
  for (const Mangled<Alarm::Handler>& slot : alarm_handlers) {
    if (info->si_code != SI_TIMER || info->si_value.sival_ptr != &slot) continue;
    if (const Alarm::Handler handler = slot.load()) handler(*static_cast<ucontext_t*>(context));
    return;
  }
  if (info->si_code != SI_TIMER || info->si_value.sival_ptr != signature()) {
    while (is_installing) relax();
    if (const Handler next = next_handler.load()) next(number, info, context);
    return;
  }
  const uint64_t start = nanoseconds();
  our_handler.load()(
      {static_cast<uint32_t>(info->si_timerid), static_cast<uint32_t>(info->si_overrun)},
      *static_cast<ucontext_t*>(context));
  continue_interrupted_wait(*static_cast<ucontext_t*>(context), start);
}

// libc supplies the way back from a handler, and shows it in any action that it has set. This one
// is of a signal that Linux never sends. Zero if libc leaves that to the kernel.
uintptr_t find_restorer() {
  KernelAction original{};
  KernelAction made{};
  SignalAction same{};
  exchange_kernel_action(SIGSTKFLT, nullptr, &original);
  exchange_action(SIGSTKFLT, nullptr, &same);
  exchange_action(SIGSTKFLT, &same, nullptr);
  exchange_kernel_action(SIGSTKFLT, &original, &made);
  return (made.flags & kHasRestorer) != 0 ? made.restorer : 0;
}

KernelAction make_action() {
  static constinit Mangled<uintptr_t> restorer;
  static constinit bool has_looked = false;
  if (!has_looked) restorer.store(find_restorer());
  has_looked = true;
  const uint64_t flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
  return {handle, restorer.load() != 0 ? flags | kHasRestorer : flags, restorer.load(),
          ~uint64_t{0}};
}

// libc installs its handler just once: glibc before a second thread, and musl at the first
// pthread_cancel, which may come after ours and displace it.
bool install() {
  if (next_handler.load() != nullptr) return true;
  const KernelAction ours = make_action();
  KernelAction old{};
  const uint64_t mask = change_mask(SIG_BLOCK, uint64_t{1} << (kStopSignal - 1));
  is_installing = true;
  const bool is_installed = exchange_kernel_action(kStopSignal, &ours, &old) == 0;
  if ((old.flags & SA_SIGINFO) != 0 && old.handler != handle) next_handler.store(old.handler);
  is_installing = false;
  restore_signal_mask(mask);
  return is_installed;
}

}  // namespace

bool install_stop_handler(StopHandler handler) {
  our_handler.store(handler);
  return install();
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
  if (!install()) return false;
  slot_ = &alarm_handlers[alarm_handlers[0].load() == nullptr ? 0 : 1];
  slot_->store(handler);
  const Event event{slot_, kStopSignal, SIGEV_THREAD_ID, static_cast<int>(system_call(SYS_gettid))};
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
  // After a fork, even a write that changes nothing copies the page.
  if (slot_ == nullptr) return;
  std::exchange(slot_, nullptr)->store(nullptr);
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
