#include "modes/detect/fork_copy.h"

#include <atomic>
#include <csignal>

#include "os/context.h"
#include "os/stop_signal.h"
#include "os/threads.h"
#include "scan/threads.h"

namespace cling::detect {
namespace {

constexpr uint64_t kPatienceMilliseconds = 10;

// Guarded by scan::lock().
constinit Aliases* forking = nullptr;
constinit uint64_t programs_signal_mask = 0;
constinit bool are_threads_stopped = false;
constinit os::Alarm alarm;

void stop_and_copy() {
  // Without /proc they cannot be stopped, and the copy may miss what they write meanwhile.
  are_threads_stopped = scan::stop_threads();
  forking->make_copies();
}

// glibc's fork takes locks of its own after the last handler, and a stopped thread may hold one.
// The others then get a moment to run, which takes a new copy.
void on_alarm(const ucontext_t& interrupted) {
  if (are_threads_stopped && os::is_waiting_for_lock(interrupted)) {
    scan::resume_threads();
    os::sleep_a_millisecond();
    stop_and_copy();
  }
  alarm.set(kPatienceMilliseconds);
}

constexpr uint64_t bit_of(int signal) { return uint64_t{1} << (signal - 1); }

}  // namespace

void copy_for_fork(Aliases& aliases) {
  forking = &aliases;
  // A handler of the program's would write to the heap behind the copy.
  programs_signal_mask = os::block_asynchronous_signals();
  stop_and_copy();
  if (scan::stopped_thread_count() != 0 && alarm.create(on_alarm)) alarm.set(kPatienceMilliseconds);
  // The program may have blocked SIGSEGV, which the child needs.
  os::restore_signal_mask(os::block_asynchronous_signals() & ~bit_of(SIGSEGV) &
                          ~bit_of(os::kStopSignal));
}

void finish_fork_copy(bool is_child) {
  if (forking == nullptr) return;
  is_child ? alarm.forget() : alarm.destroy();
  if (are_threads_stopped) scan::resume_threads();
  if (!is_child) forking->drop_copies();
  if (!forking->is_mapped()) forking->adopt_copies();
  forking = nullptr;
  os::restore_signal_mask(programs_signal_mask);
}

}  // namespace cling::detect
