#include "scan/threads.h"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <optional>

#include "os/gates.h"
#include "os/process.h"
#include "os/signal_stack.h"
#include "os/stop_signal.h"
#include "os/threads.h"
#include "scan/stopped.h"
#include "site/stack_bounds.h"
#include "support/sparse_array.h"

namespace cling::scan {
namespace {

constexpr uint64_t kMillisecond = 1'000'000;
// A thread that can run gets this long to stop, which is ample even on an overloaded machine.
constexpr uint64_t kPatience = 2000 * kMillisecond;
constexpr uint64_t kPatienceAfterFailure = 100 * kMillisecond;
// The others stay stopped this long for a thread that cannot take the signal yet, and twice as long
// in each further attempt.
constexpr uint64_t kFirstHold = 10 * kMillisecond;
// glibc blocks all signals while a thread starts or exits, and may then wait for a lock that a
// stopped thread holds. Letting everyone run for this many milliseconds resolves that.
constexpr int kMomentsForLaggard = 8;
constexpr size_t kMostThreads = size_t{1} << 18;

enum class Failure : uint8_t { kNone, kNoProc, kUnlisted, kRefused, kLate, kBorrowing, kNoMemory };

struct Thread {
  // The round, which is odd, until the thread is in our handler; then the address of its Stopped.
  std::atomic<uintptr_t> answer;
  // The rest belong to the holder of the lock. The ID is zero once the thread has gone.
  int id;
  bool inert;
  bool has_signal;
  // Null for a stranger, which is a thread that has none.
  os::ThreadRecord* record;
  os::ThreadRecord::Owner owner;
  const os::Parked* parked;

  const Stopped* in_handler() const {
    const uintptr_t value = answer;
    return value % 2 == 0 ? pointer_to<const Stopped>(value) : nullptr;
  }
  bool is_awaited() const { return id != 0 && !inert && parked == nullptr && !in_handler(); }
};

constinit os::Lock scan_lock;
constinit bool is_prepared = false;

// Only tells the stopping thread when to look at the answers: a late handler can miscount.
constinit std::atomic<uint32_t> unanswered = 0;

// Guarded by `scan_lock`. The strangers stay listed after a stop, so that the next one need not
// open /proc while the program runs, when a descriptor could get in its way.
constinit SparseArray<Thread, kMostThreads, 256> threads;
constinit size_t capacity = 0;
constinit size_t count = 0;
constinit uint64_t callers_signal_mask = 0;
constinit Failure last_failure = Failure::kNone;
// The thread that has held up the last attempt.
constinit struct {
  int id;
  const os::ThreadRecord* record;
} laggard{};

void wait_until_resumed(os::StopRequest request, ucontext_t& context) {
  if (os::make_own_record()) os::keep_signal_stack(context.uc_stack);
  const Extent signal_stack = os::own_record != nullptr ? os::own_record->signal_stack() : Extent{};
  const Stopped stopped{&context, nullptr, os::thread_identity(), stack_unless_first(),
                        signal_stack};
  if (signal_stack.contains(address_of(&stopped)))
    os::own_record->dead_frames = std::max(address_of(&stopped) - kKiB, signal_stack.begin);
  if (os::own_record != nullptr) os::own_record->is_summoned = false;
  uintptr_t expected = request.round;
  if (!threads[request.index].answer.compare_exchange_strong(expected, address_of(&stopped)))
    return;
  if (static_cast<int32_t>(--unanswered) <= 0) os::wake_all(unanswered);
  wait_and_help(request.round);
}

int send_signal(int process, size_t index) {
  threads[index].has_signal = true;
  return os::send_stop_signal(process, threads[index].id,
                              {os::stop_round, static_cast<uint32_t>(index)});
}

void forget(Thread& thread) {
  thread.id = 0;
  if (thread.record != nullptr) thread.record->release(thread.owner);
}

// One try at stopping everyone.
class Attempt {
 public:
  Attempt(uint64_t deadline, uint64_t longest_hold)
      : deadline_(deadline), end_of_hold_(os::nanoseconds() + longest_hold) {}

  // If it fails with no failure(), another attempt may succeed.
  bool run() {
    unanswered = 0;
    ++os::stop_round;
    if (!ask_known_threads()) return false;
    while (failure_ == Failure::kNone && wait_for_answers()) {
      // A stopped thread starts no other, so if the count matches now, it stays so.
      const std::optional<size_t> total = os::thread_count();
      if (!total) return fail(Failure::kNoProc);
      if (*total == count_present(false) + 1 || *total == count_present(true) + 1) {
        if (has_ungated_handler_) os::gate_all_handlers();
        return true;
      }
      if (!ask_new_threads()) return false;
      if (os::nanoseconds() > deadline_) return fail(Failure::kUnlisted);
    }
    return false;
  }

  Failure failure() const { return failure_; }

 private:
  bool fail(Failure failure) {
    failure_ = failure;
    return false;
  }

  static Thread& append(int id, bool is_inert = false) {
    Thread& thread = threads[count++];
    thread.answer = os::stop_round;
    thread.id = id;
    thread.inert = is_inert;
    thread.has_signal = false;
    thread.record = nullptr;
    thread.parked = nullptr;
    return thread;
  }

  // Both orders of threads are much the same each time, so a search starts where the last ended.
  bool is_listed(int id, size_t first) {
    const size_t length = count - first;
    for (size_t step = 0; step < length; ++step, ++cursor_)
      if (threads[first + cursor_ % length].id == id) return true;
    return false;
  }

  void ask(size_t index) {
    ++unanswered;
    const int error = send_signal(process_, index);
    if (error == 0) return;
    --unanswered;
    if (error == ESRCH)
      forget(threads[index]);
    else
      fail(Failure::kRefused);
  }

  bool ask_known_threads() {
    const size_t known = std::exchange(count, 0);
    for (size_t index = 0; index < known; ++index) {
      const Thread& old = threads[index];
      if (old.id != 0 && old.id != self_ && (old.record == nullptr || old.inert))
        append(old.id, old.inert && os::thread_exists(process_, old.id));
    }
    const size_t strangers = count;
    os::ThreadRecord* record = os::ThreadRecord::first();
    has_ungated_handler_ = record != nullptr && os::has_ungated_handler();
    for (; record != nullptr; record = record->next()) {
      const os::ThreadRecord::Owner owner = record->owner();
      if (owner.id <= 0 || owner.id == self_) continue;
      if (count == capacity) return false;
      Thread& thread = append(owner.id);
      thread.record = record;
      thread.owner = owner;
      if (has_ungated_handler_)
        os::hold_unparked(*record);
      else
        thread.parked = os::hold(*record);
    }
    for (size_t index = 0; index < count; ++index) {
      Thread& thread = threads[index];
      if (index < strangers && is_listed(thread.id, strangers)) thread.id = 0;
      if (thread.is_awaited()) ask(index);
    }
    return true;
  }

  bool ask_new_threads() {
    os::ThreadList list;
    if (!list.is_open()) return fail(Failure::kNoProc);
    while (const std::optional<int> id = list.next()) {
      if (*id == self_ || is_listed(*id, 0)) continue;
      if (count == capacity) return false;
      append(*id);
      ask(count - 1);
    }
    return true;
  }

  bool wait_for_answers() {
    for (size_t index = 0; index < count; ++index)
      if (!wait_for(threads[index])) return false;
    return true;
  }

  bool wait_for(Thread& thread) {
    for (int waits = 0; thread.is_awaited(); ++waits) {
      const uint32_t seen = unanswered;
      if (waits > 0 && !os::thread_exists(process_, thread.id)) forget(thread);
      if (!thread.is_awaited()) break;
      os::wait_a_millisecond_while(unanswered, seen);
      if (waits == 0 || !thread.is_awaited()) continue;

      const os::ThreadState state = os::state_of_thread(thread.id);
      thread.inert = state == os::ThreadState::kInert;
      if (thread.inert && thread.record != nullptr) thread.record->release(thread.owner);
      const uint64_t now = os::nanoseconds();
      const bool is_late = state == os::ThreadState::kDeaf || now > deadline_ ||
                           (state == os::ThreadState::kDetained && now > end_of_hold_);
      if (is_late && thread.is_awaited()) {
        laggard = {thread.id, thread.record};
        return false;
      }
    }
    return true;
  }

  // A parked thread is gone only if something like seccomp has killed it.
  size_t count_present(bool doubts_parked) const {
    size_t present = 0;
    for (size_t index = 0; index < count; ++index) {
      Thread& thread = threads[index];
      const bool is_in_doubt = thread.inert || (doubts_parked && thread.parked != nullptr);
      if (thread.id != 0 && is_in_doubt && !os::thread_exists(process_, thread.id)) forget(thread);
      present += thread.id != 0 ? 1 : 0;
    }
    return present;
  }

  const int process_ = os::process_id();
  const int self_ = os::thread_id();
  const uint64_t deadline_;
  const uint64_t end_of_hold_;
  size_t cursor_ = 0;
  bool has_ungated_handler_ = false;
  Failure failure_ = Failure::kNone;
};

// It may take the meta-heap's lock, so it comes before any thread stops or signal is blocked.
Failure make_room() {
  const std::optional<size_t> total = os::thread_count();
  if (!total) return Failure::kNoProc;
  size_t wanted = count + 2 * *total + 128;
  for (const auto* record = os::ThreadRecord::first(); record != nullptr; record = record->next())
    wanted += record->owner().id > 0 ? 1 : 0;
  while (capacity < std::min(wanted, kMostThreads) && threads.make(capacity) != nullptr) ++capacity;
  return capacity >= *total ? Failure::kNone : Failure::kNoMemory;
}

void release_threads() {
  for (size_t index = 0; index < count; ++index)
    if (threads[index].record != nullptr) os::let_go(*threads[index].record);
  ++os::stop_round;
  dismiss_helpers();
  os::wake_all(os::stop_round);
  os::restore_signal_mask(callers_signal_mask);
}

// Another signal would only fill its queue, and another attempt hold up the others.
bool wait_for_laggard(uint64_t deadline) {
  for (int moments = 1; laggard.id != 0; ++moments) {
    os::sleep_a_millisecond();
    if (laggard.record != nullptr && os::is_parked(*laggard.record)) break;
    const os::ThreadState state = os::state_of_thread(laggard.id);
    if (state == os::ThreadState::kResponsive || state == os::ThreadState::kInert) break;
    const bool is_hopeless = state == os::ThreadState::kDeaf || last_failure == Failure::kLate;
    if ((is_hopeless && moments >= kMomentsForLaggard) || os::nanoseconds() > deadline)
      return false;
  }
  laggard = {};
  return true;
}

// Signals are open except during an attempt: a collector of the program's may be waiting for this
// thread to take one, while it keeps suspended a thread that this one waits for.
Failure try_to_stop() {
  if (os::is_borrowing_thread()) return Failure::kBorrowing;
  // Otherwise a fork handler might enrol it during its own stop, and wait for that to end.
  os::enrol();
  if (!os::install_stop_handler(wait_until_resumed)) return Failure::kRefused;
  const bool has_had_chance =
      last_failure == Failure::kUnlisted || (last_failure == Failure::kLate && laggard.id == 0);
  const uint64_t deadline =
      os::nanoseconds() + (has_had_chance ? kPatienceAfterFailure : kPatience);
  for (uint64_t hold = kFirstHold; wait_for_laggard(deadline);
       hold = std::min(2 * hold, kPatience)) {
    if (const Failure failure = make_room(); failure != Failure::kNone) return failure;
    callers_signal_mask = os::block_asynchronous_signals();
    Attempt attempt(deadline, hold);
    if (attempt.run()) return Failure::kNone;
    release_threads();
    if (attempt.failure() != Failure::kNone) return attempt.failure();
    if (os::nanoseconds() > deadline) break;
  }
  return Failure::kLate;
}

}  // namespace

os::Lock& lock() { return scan_lock; }

void note_main_thread() {
  is_prepared = true;
  if (site::first_thread_identity() == 0) site::note_first_thread();
}

bool expects_stops() { return is_prepared; }

bool stop_threads() {
  if (os::is_single_threaded()) return true;
  last_failure = try_to_stop();
  return last_failure == Failure::kNone;
}

std::string_view reason_for_failed_stop() {
  switch (last_failure) {
    case Failure::kNoProc:
      return "/proc/self/task cannot be read";
    case Failure::kUnlisted:
      return "/proc/self/task counts a thread that it does not list";
    case Failure::kRefused:
      return "the kernel refuses the signal that stops threads";
    case Failure::kBorrowing:
      return "the child of a vfork cannot stop its parent's threads";
    case Failure::kNoMemory:
      return "there is no memory for the list of threads";
    default:
      return "a thread blocks signal 33, or does not run";
  }
}

void resume_threads() {
  if (os::stop_round % 2 != 0) release_threads();
}

void for_each_stopped_thread(Callback<void(const Stopped&)> visit) {
  if (os::stop_round % 2 == 0) return;
  for (size_t index = 0; index < count; ++index) {
    const Thread& thread = threads[index];
    if (thread.id == 0) continue;
    if (thread.parked != nullptr)
      visit({nullptr, thread.parked, thread.record->identity(), thread.record->stack(),
             thread.record->signal_stack()});
    else if (const Stopped* stopped = thread.in_handler())
      visit(*stopped);
  }
}

void gather_in_handler(size_t wanted) {
  size_t gathered = 0;
  for (size_t index = 0; index < count; ++index) {
    const Thread& thread = threads[index];
    gathered += thread.id != 0 && thread.has_signal && !thread.inert ? 1 : 0;
  }
  for (size_t index = 0; index < count && gathered < wanted; ++index) {
    const Thread& thread = threads[index];
    if (thread.id == 0 || thread.has_signal || !thread.parked || !thread.parked->bears_signals)
      continue;
    // Signals would pile up for a thread that blocks them.
    if (!thread.record->is_summoned.exchange(true))
      gathered += send_signal(os::process_id(), index) == 0 ? 1 : 0;
  }
}

}  // namespace cling::scan
