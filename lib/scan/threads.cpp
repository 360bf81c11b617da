#include "scan/threads.h"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <optional>

#include "os/context.h"
#include "os/mappings.h"
#include "os/pages.h"
#include "os/process.h"
#include "os/processor.h"
#include "os/stop_signal.h"
#include "os/threads.h"
#include "site/stack_bounds.h"
#include "support/sparse_array.h"

namespace cling::scan {
namespace {

constexpr uint64_t kMillisecond = 1'000'000;
// A thread that can run gets this long to stop, which is ample even on an overloaded machine.
constexpr uint64_t kPatience = 2000 * kMillisecond;
// glibc blocks all signals while a thread starts or exits, and may then wait for a lock that a
// stopped thread holds. Letting everyone run for a moment resolves that.
constexpr int kAttempts = 8;
constexpr size_t kMostThreads = size_t{1} << 18;

// Stands on the stack of a stopped thread.
struct Stopped {
  const ucontext_t& context;
  uintptr_t identity;
  Extent stack;
};

struct Thread {
  // The round, which is odd, while the thread is asked to stop; then the address of its Stopped.
  std::atomic<uintptr_t> answer;
  // These two belong to the holder of the lock.
  int id;
  bool inert;

  const Stopped* stopped() const {
    const uintptr_t value = answer;
    return value % 2 == 0 ? pointer_to<const Stopped>(value) : nullptr;
  }
};

constinit os::Lock scan_lock;

// Odd while threads are to wait. Written under `scan_lock`.
constinit std::atomic<uint32_t> current_round = 0;
// Only tells the stopping thread when to look at the answers: a late handler can miscount.
constinit std::atomic<uint32_t> unanswered = 0;

// Guarded by `scan_lock`. The list outlives a stop, so that the next one need not open /proc while
// the program runs, when a descriptor could get in its way.
constinit SparseArray<Thread, kMostThreads, 256> threads;
constinit size_t capacity = 0;
constinit size_t count = 0;
constinit int last_deaf_thread = 0;
constinit uint64_t callers_signal_mask = 0;

bool is_first(uintptr_t identity) { return identity == site::first_thread_identity(); }

void wait_until_resumed(os::StopRequest request, const ucontext_t& context) {
  const Stopped stopped{context, os::thread_identity(),
                        is_first(os::thread_identity()) ? Extent{} : os::stack_of_later_thread()};
  uintptr_t expected = request.round;
  if (!threads[request.index].answer.compare_exchange_strong(expected, address_of(&stopped)))
    return;
  if (static_cast<int32_t>(--unanswered) <= 0) os::wake_all(unanswered);
  while (current_round == request.round) os::wait_while(current_round, request.round);
}

// One try at stopping everyone.
class Attempt {
 public:
  enum class Result : uint8_t { kDone, kTryAgain, kGiveUp };
  using enum Result;

  Result run() {
    unanswered = 0;
    ++current_round;
    // Close up the entries of threads that have gone.
    const size_t known = count;
    count = 0;
    for (size_t index = 0; index < known; ++index)
      if (threads[index].id != 0) ask(threads[index].id, threads[index].inert);

    for (;;) {
      if (const Result result = wait_for_answers(); result != kDone) return result;
      // A stopped thread starts no other, so if the count matches now, it stays so.
      const std::optional<size_t> total = os::thread_count();
      if (!total) return kGiveUp;
      if (*total == count_present() + 1) return kDone;
      if (const Result result = ask_new_threads(); result != kDone) return result;
      if (os::nanoseconds() > deadline_) return kGiveUp;
    }
  }

 private:
  void ask(int id, bool was_inert) {
    if (id == self_) return;
    Thread& thread = threads[count];
    thread.id = id;
    thread.inert = was_inert && os::thread_exists(process_, id);
    thread.answer = current_round;
    if (!thread.inert) {
      ++unanswered;
      const int error =
          os::send_stop_signal(process_, id, {current_round, static_cast<uint32_t>(count)});
      if (error != 0) --unanswered;
      if (error == ESRCH) return;
      refused_ |= error != 0;
    }
    ++count;
  }

  Result ask_new_threads() {
    os::ThreadList list;
    if (!list.is_open()) return kGiveUp;
    // Both lists are oldest first, so each search starts where the last one ended.
    size_t cursor = 0;
    const auto is_known = [&](int id) {
      for (size_t step = 0; step < count; ++step, ++cursor)
        if (threads[cursor % count].id == id) return true;
      return false;
    };
    while (const std::optional<int> id = list.next()) {
      if (is_known(*id)) continue;
      if (count == capacity) return kTryAgain;
      ask(*id, false);
    }
    return kDone;
  }

  static bool is_awaited(const Thread& thread) {
    return thread.id != 0 && !thread.inert && thread.stopped() == nullptr;
  }

  Result wait_for_answers() const {
    if (refused_) return kGiveUp;
    for (size_t index = 0; index < count; ++index) {
      Thread& thread = threads[index];
      for (int waits = 0; is_awaited(thread); ++waits) {
        const uint32_t seen = unanswered;
        if (waits > 0 && !os::thread_exists(process_, thread.id)) thread.id = 0;
        if (!is_awaited(thread)) break;
        os::wait_a_millisecond_while(unanswered, seen);
        if (waits == 0 || !is_awaited(thread)) continue;

        const os::ThreadState state = os::state_of_thread(thread.id);
        thread.inert = state == os::ThreadState::kInert;
        // A thread that waits in our handler looks deaf too.
        if (state == os::ThreadState::kDeaf && is_awaited(thread)) {
          last_deaf_thread = thread.id;
          return kTryAgain;
        }
        if (os::nanoseconds() > deadline_) return kGiveUp;
      }
    }
    return kDone;
  }

  size_t count_present() const {
    size_t present = 0;
    for (size_t index = 0; index < count; ++index) {
      Thread& thread = threads[index];
      if (thread.inert && !os::thread_exists(process_, thread.id)) thread.id = 0;
      present += thread.id != 0 ? 1 : 0;
    }
    return present;
  }

  const int process_ = os::process_id();
  const int self_ = os::thread_id();
  const uint64_t deadline_ = os::nanoseconds() + kPatience;
  bool refused_ = false;
};

// Takes the meta-heap's lock, so it comes before any thread stops.
bool make_room() {
  const std::optional<size_t> total = os::thread_count();
  if (!total) return false;
  const size_t wanted = std::min(count + 2 * *total + 128, kMostThreads);
  while (capacity < wanted && threads.make(capacity) != nullptr) ++capacity;
  return true;
}

void release_threads() {
  ++current_round;
  if (count != 0) os::wake_all(current_round);
}

// Sending again to a thread that stays deaf would only fill its queue and hold up the others.
bool is_still_deaf() {
  if (last_deaf_thread == 0) return false;
  os::wait_a_millisecond_while(current_round, current_round);
  if (os::state_of_thread(last_deaf_thread) == os::ThreadState::kDeaf) return true;
  last_deaf_thread = 0;
  return false;
}

void for_each_stopped_thread(Callback<void(const Stopped&)> visit) {
  if (current_round % 2 == 0) return;
  for (size_t index = 0; index < count; ++index)
    if (const Stopped* stopped = threads[index].stopped()) visit(*stopped);
}

// glibc puts a thread's descriptor at the top of its stack. From any other stack, the way up to
// there crosses a guard page or a gap, or else covers the thread's own stack too.
bool visit_frames(uintptr_t stack_pointer, uintptr_t identity, Callback<void(Words)> visit) {
  constexpr size_t kDeepestStack = 64 * kMiB;
  const Extent frames{stack_pointer, is_first(identity) ? os::main_stack_top() : identity};
  if (frames.size() > kDeepestStack) return false;
  const Extent pages = frames.outer(os::page_size());
  for (uintptr_t page = pages.begin; page < pages.end; page += os::page_size())
    if (!os::is_readable(page)) return false;
  visit(words_of(frames));
  return true;
}

Extent first_stack() {
  std::array<char, 256> buffer;
  os::MappingList list(false, buffer);
  while (const std::optional<os::Mapping> mapping = list.next())
    if (mapping->extent.contains(os::main_stack_top())) return mapping->extent;
  return {};
}

}  // namespace

os::Lock& lock() { return scan_lock; }

void note_main_thread() {
  if (site::first_thread_identity() == 0) site::note_first_thread();
}

bool stop_threads() {
  if (os::is_single_threaded()) return true;
  if (os::is_borrowing_thread() || !os::install_stop_handler(wait_until_resumed)) return false;
  callers_signal_mask = os::block_asynchronous_signals();
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    if (is_still_deaf()) continue;
    if (!make_room()) break;
    const Attempt::Result result = Attempt().run();
    if (result == Attempt::kDone) return true;
    release_threads();
    if (result == Attempt::kGiveUp) break;
  }
  os::restore_signal_mask(callers_signal_mask);
  return false;
}

std::string_view reason_for_failed_stop() { return "a thread does not stop, or /proc is missing"; }

void resume_threads() {
  if (current_round % 2 == 0) return;
  release_threads();
  os::restore_signal_mask(callers_signal_mask);
}

size_t stopped_thread_count() {
  size_t total = 0;
  for_each_stopped_thread([&](const Stopped&) { ++total; });
  return total;
}

void for_each_register_set(Callback<void(Words)> visit) {
  for_each_stopped_thread([&](const Stopped& thread) {
    visit(words_of(os::general_registers_of(thread.context)));
    visit(words_of(os::vector_registers_of(thread.context)));
  });
}

bool for_each_stack(Callback<void(Words)> visit) {
  os::PreservedRegisters registers;
  os::save_preserved_registers(registers);
  visit(registers);
  for_each_register_set(visit);
  bool complete = visit_frames(os::stack_pointer(), os::thread_identity(), visit);
  for_each_stopped_thread([&](const Stopped& thread) {
    complete = complete && visit_frames(os::stack_pointer_of(thread.context) - os::kRedZone,
                                        thread.identity, visit);
  });
  return complete;
}

void for_each_thread_identity(Callback<void(uintptr_t)> visit) {
  if (!is_first(os::thread_identity())) visit(os::thread_identity());
  for_each_stopped_thread([&](const Stopped& thread) {
    if (!is_first(thread.identity)) visit(thread.identity);
  });
}

void for_each_dead_stack(Callback<void(Extent)> visit) {
  for_each_stopped_thread([&](const Stopped& thread) {
    const Extent stack = is_first(thread.identity) ? first_stack() : thread.stack;
    const uintptr_t lowest_live = os::stack_pointer_of(thread.context) - os::kRedZone;
    if (stack.contains(lowest_live)) visit({stack.begin, lowest_live});
  });
}

void share_among_stopped(Callback<void()> job) { job(); }

}  // namespace cling::scan
