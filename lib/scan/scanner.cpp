#include "scan/scanner.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "os/context.h"
#include "os/emulator.h"
#include "os/mappings.h"
#include "os/process.h"
#include "os/stop_signal.h"
#include "scan/early_marking.h"
#include "scan/failure.h"
#include "scan/filter.h"
#include "scan/roots.h"
#include "support/meta_heap.h"
#include "support/moved.h"
#include "support/options.h"
#include "support/relaxed.h"

namespace cling::scan {
namespace {

using enum Health::ScanFailure;

// What each of these costs, as the bytes that could be read in that time.
constexpr size_t kWorkPerThread = 256 * kKiB;
constexpr size_t kWorkPerPageTableByte = 8;
constexpr size_t kWorkPerStop = 512 * kKiB;
constexpr size_t kWorkPerTargetStep = 128 * kKiB;

// One scan, from its start to its end, which may be many calls apart.
class Scan {
 public:
  bool is_under_way() const { return phase_ != Phase::kOver; }
  bool is_marking_early() const { return phase_ == Phase::kMarkingEarly; }
  Filter& filter() { return filter_; }

  // Does about `budget` bytes' worth, and any stop that falls into that. True at the end.
  bool advance(Target& target, size_t budget);
  const Outcome& outcome() const { return outcome_; }

 private:
  enum class Phase : uint8_t { kOver, kCondemning, kMarkingEarly, kUntracking, kSweeping };

  void stop_and_mark(Target& target);
  void mark_while_stopped(Target& target);

  Phase phase_ = Phase::kOver;
  Health::ScanFailure failure_ = kNone;
  Outcome outcome_;
  // In nanoseconds, over both of its stops.
  uint64_t paused_ = 0;
  Filter filter_;
};

// In the meta-heap, so that the addresses that a scan handles are no roots for the next.
struct Workspace {
  // The caller's stack may be a small one.
  alignas(16) std::array<std::byte, 128 * kKiB> stack;
  Roots roots;
  // The scan of another target may come in the middle of the concurrent one's.
  Scan concurrent, other;
  EarlyMarking early;
};

// Guarded by lock().
CLING_MOVED constinit Moved<Workspace*> workspace;

// Written under lock().
constinit struct {
  Relaxed<uint64_t> total_pause, longest_pause, scanned, reclaimed, pinned;
} totals;
constinit Relaxed<Urgency> current_urgency;
// How large a process a stopped scan has lately covered in a millisecond. Guarded by lock().
constexpr size_t kUsualSpeed = 10 * kMiB;
constinit size_t speed = kUsualSpeed;

bool make_workspace() {
  if (*workspace != nullptr) return true;
  void* memory = meta_heap::allocate(sizeof(Workspace), alignof(Workspace));
  // Without parentheses, which would touch every page of the stack.
  if (memory != nullptr) *workspace = new (memory) Workspace;
  return *workspace != nullptr;
}

template <size_t kSize>
[[gnu::noinline]] void wipe_frames() {
  std::array<std::byte, kSize> frames;
  explicit_bzero(frames.data(), frames.size());
}

// A handler could move a pointer behind the search or jump out of it, and a garbage collector's
// would not know this stack. So signals are blocked, and `read` must wait for no lock: its holder
// may be suspended by a collector that is waiting for us.
[[gnu::noinline]] void read_on_own_stack(Callback<void()> read) {
  const uint64_t mask = os::block_asynchronous_signals();
  // This puts the caller's registers on its stack, where the search finds them.
  os::PreservedRegisters registers;
  os::save_preserved_registers(registers);
  os::call_on_stack(address_of((*workspace)->stack.data()) + (*workspace)->stack.size(), read);
  // What the scan has read must not reach a stack, where it would pin its objects next time.
  os::clear_vector_registers();
  explicit_bzero(registers.data(), sizeof(registers));
  os::restore_signal_mask(mask);
}

bool may_track_writes(bool may_be_filtered) {
  return options.track_writes == TrackWrites::kAlways ||
         (options.track_writes == TrackWrites::kAuto && !may_be_filtered);
}

bool would_stop_for_long(size_t size) {
  if (size <= options.scan_pause * speed) return false;
  // A low speed is put to the test again in time: it may have been a busy moment's.
  if (speed < kUsualSpeed) speed += speed / 16;
  return true;
}

// By processor time. On a busy machine, the costlier kind of scan would only make things worse.
void note_speed(size_t size, uint64_t nanoseconds) {
  speed = std::max({size / (nanoseconds / 1000 + 1) * 1000, speed / 4 * 3, kUsualSpeed / 4});
}

void Scan::mark_while_stopped(Target& target) {
  EarlyMarking& early = (*workspace)->early;
  const bool has_marked_early = phase_ == Phase::kMarkingEarly;
  size_t size = 0;
  if (!has_marked_early && target.is_concurrent()) {
    const os::MemoryStatus status = os::memory_status();
    outcome_.work += status.page_table_bytes * kWorkPerPageTableByte;
    if (may_track_writes(status.may_be_filtered))
      size = status.anonymous_bytes + status.page_table_bytes * kWorkPerPageTableByte;
    if (would_stop_for_long(size) && early.start()) {
      phase_ = Phase::kMarkingEarly;
      return;
    }
  }
  // A small process says little.
  const bool is_timed = size >= 16 * kMiB;
  const uint64_t start = is_timed ? os::thread_nanoseconds() : 0;
  const Roots::Found found =
      (*workspace)
          ->roots.search(target, filter_,
                         has_marked_early ? early.tracked() : std::span<const Extent>());
  failure_ = found.failure;
  if (failure_ == kNone) {
    if (is_timed) note_speed(size, os::thread_nanoseconds() - start);
    target.after_roots();
  }
  outcome_.work += found.bytes_read + found.mappings * kWorkPerMapping +
                   (has_marked_early ? early.bytes_of_first_pass() : 0);
  totals.scanned = totals.scanned + found.bytes_read + (has_marked_early ? early.bytes_read() : 0);
}

void Scan::stop_and_mark(Target& target) {
  (*workspace)->roots.prepare(target);
  if (phase_ == Phase::kCondemning && target.is_concurrent()) (*workspace)->early.prepare();
  // Condemning has left some of its addresses there.
  wipe_frames<768>();
  const uint64_t start = os::nanoseconds();
  failure_ = kThreads;
  if (stop_threads()) {
    outcome_.work += kWorkPerStop + stopped_thread_count() * kWorkPerThread;
    read_on_own_stack([&] { mark_while_stopped(target); });
    resume_threads();
  }
  const uint64_t pause = os::nanoseconds() - start;
  totals.total_pause = totals.total_pause + pause;
  totals.longest_pause = std::max(totals.longest_pause.get(), paused_ += pause);
}

bool Scan::advance(Target& target, size_t budget) {
  EarlyMarking& early = (*workspace)->early;
  if (phase_ == Phase::kOver) {
    phase_ = Phase::kCondemning;
    outcome_ = {};
    paused_ = 0;
  }
  for (size_t work = 0; work < budget; work += kWorkPerTargetStep) {
    switch (phase_) {
      case Phase::kCondemning:
        if (!target.condemn(filter_)) phase_ = Phase::kOver;
        if (phase_ == Phase::kOver) return true;
        if (target.has_more()) break;
        stop_and_mark(target);
        if (phase_ == Phase::kCondemning) phase_ = Phase::kSweeping;
        break;
      case Phase::kMarkingEarly: {
        bool is_ready = false;
        read_on_own_stack([&] { is_ready = early.advance(target, filter_, budget - work); });
        if (!is_ready) return false;
        stop_and_mark(target);
        phase_ = Phase::kUntracking;
        return false;
      }
      case Phase::kUntracking:
        if (early.finish(budget - work)) phase_ = Phase::kSweeping;
        return false;
      case Phase::kSweeping: {
        outcome_.complete = failure_ == kNone;
        const Target::Swept swept = target.sweep(outcome_.complete);
        outcome_.swept.reclaimed_bytes += swept.reclaimed_bytes;
        outcome_.swept.pinned_bytes += swept.pinned_bytes;
        totals.reclaimed = totals.reclaimed + swept.reclaimed_bytes;
        if (target.has_more()) break;
        if (outcome_.complete) totals.pinned = outcome_.swept.pinned_bytes;
        phase_ = Phase::kOver;
        record_end(failure_);
        return true;
      }
      case Phase::kOver:
        __builtin_unreachable();
    }
  }
  return false;
}

// A slice takes from about half a millisecond to three.
constexpr size_t kSmallestSlice = 2 * kMiB;
constexpr size_t kLargestSlice = 16 * kMiB;
// The faster a scan ends, the fewer pages the program writes during it, and the less it frees.
constexpr size_t kWorkPerFreedByte = 128;

Outcome run_to_end(Scan& scan, Target& target) {
  while (!scan.advance(target, kLargestSlice)) {
  }
  return scan.outcome();
}

}  // namespace

void prepare() {
  note_main_thread();
  os::look_for_emulator();
  if (!make_workspace()) return;
  for (Scan* scan : {&(*workspace)->concurrent, &(*workspace)->other})
    if (!scan->is_under_way()) static_cast<void>(scan->filter().reset(0, 0));
  (*workspace)->roots.reserve(0);
}

// Giving pages back goes deepest, with a batch of 2 KiB in one of its frames.
void wipe_dead_frames() { wipe_frames<4 * kKiB>(); }

Outcome collect(Target& target) {
  if (!make_workspace()) return {.complete = false, .work = 0, .swept = {}};
  if (!target.is_concurrent()) return run_to_end((*workspace)->other, target);
  Scan& scan = (*workspace)->concurrent;
  const uint64_t reclaimed_before = totals.reclaimed;
  if (scan.is_under_way()) {
    run_to_end(scan, target);
    current_urgency = Urgency::kNone;
    wipe_dead_frames();
  }
  Outcome outcome = run_to_end(scan, target);
  outcome.swept.reclaimed_bytes = totals.reclaimed - reclaimed_before;
  return outcome;
}

std::optional<Outcome> advance(Target& target, size_t freed_bytes) {
  if (!make_workspace()) return Outcome{.complete = false, .work = 0, .swept = {}};
  Scan& scan = (*workspace)->concurrent;
  const EarlyMarking& early = (*workspace)->early;
  // Each pass has longer slices, so that the program writes less during it than during the last.
  const size_t smallest = kSmallestSlice << std::min(early.passes(), 3U);
  const size_t wanted = std::min(freed_bytes, kLargestSlice) * kWorkPerFreedByte;
  const bool is_over = scan.advance(target, std::clamp(wanted, smallest, kLargestSlice));
  const bool is_behind = scan.is_marking_early() && early.passes() >= 2;
  current_urgency = is_over ? Urgency::kNone : is_behind ? Urgency::kHigh : Urgency::kLow;
  return is_over ? std::optional(scan.outcome()) : std::nullopt;
}

Urgency urgency() { return current_urgency; }

void start_in_child() {
  if (*workspace != nullptr) (*workspace)->early.abandon();
}

void close_descriptors() {
  if (urgency() == Urgency::kNone || !lock().try_lock()) return;
  (*workspace)->early.abandon();
  lock().unlock();
}

Statistics statistics() {
  return {health.scans,   health.failed_scans, totals.total_pause, totals.longest_pause,
          totals.scanned, totals.reclaimed,    totals.pinned};
}

void use_page_source(os::PageSource source) { (*workspace)->roots.use(source); }

}  // namespace cling::scan
