#include "scan/scanner.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "os/context.h"
#include "os/emulator.h"
#include "os/process.h"
#include "os/stop_signal.h"
#include "os/threads.h"
#include "scan/filter.h"
#include "scan/roots.h"
#include "support/health.h"
#include "support/meta_heap.h"
#include "support/moved.h"
#include "support/relaxed.h"

namespace cling::scan {
namespace {

// Stopping and resuming a thread takes about as long as reading this much.
constexpr size_t kWorkPerThread = 256 * kKiB;

// In the meta-heap, so that the addresses that a scan handles are no roots for the next.
struct Workspace {
  // The caller's stack may be a small one.
  alignas(16) std::array<std::byte, 128 * kKiB> stack;
  Filter filter;
  Roots roots;
};

// Guarded by lock().
CLING_MOVED constinit Moved<Workspace*> workspace;

// Written under lock().
constinit struct {
  Relaxed<uint64_t> total_pause, longest_pause, scanned, reclaimed, pinned;
} totals;

bool make_workspace() {
  if (*workspace != nullptr) return true;
  void* memory = meta_heap::allocate(sizeof(Workspace), alignof(Workspace));
  // Without parentheses, which would touch every page of the stack.
  if (memory != nullptr) *workspace = new (memory) Workspace;
  return *workspace != nullptr;
}

Outcome mark(Target& target) {
  (*workspace)->roots.prepare(target);
  const uint64_t start = os::nanoseconds();
  std::optional<size_t> bytes_read;
  size_t thread_count = 0;
  if (stop_threads()) {
    bytes_read = (*workspace)->roots.search(target, (*workspace)->filter);
    if (bytes_read) target.after_roots();
    thread_count = stopped_thread_count();
    resume_threads();
  }
  const uint64_t pause = os::nanoseconds() - start;
  totals.total_pause = totals.total_pause + pause;
  totals.longest_pause = std::max(totals.longest_pause.get(), pause);
  totals.scanned = totals.scanned + bytes_read.value_or(0);
  return {bytes_read.has_value(), bytes_read.value_or(0) + thread_count * kWorkPerThread, {}};
}

Outcome run_scan(Target& target) {
  if (!target.condemn((*workspace)->filter)) return {};
  Outcome outcome = mark(target);
  outcome.swept = target.sweep(outcome.complete);
  health.scans = health.scans + 1;
  health.consecutive_failed_scans = outcome.complete ? 0 : health.consecutive_failed_scans + 1;
  totals.reclaimed = totals.reclaimed + outcome.swept.reclaimed_bytes;
  if (outcome.complete)
    totals.pinned = outcome.swept.pinned_bytes;
  else
    health.failed_scans = health.failed_scans + 1;
  return outcome;
}

template <class Function>
void call_on_own_stack(const Function& function) {
  os::call_on_stack(
      address_of((*workspace)->stack.data()) + (*workspace)->stack.size(),
      [](const void* erased) { (*static_cast<const Function*>(erased))(); }, &function);
}

}  // namespace

void prepare() {
  note_main_thread();
  os::look_for_emulator();
  if (!make_workspace()) return;
  static_cast<void>((*workspace)->filter.reset(0, 0));
  (*workspace)->roots.reserve(0);
}

[[gnu::noinline]] void wipe_dead_frames() {
  // Giving pages back goes deepest, with a batch of 2 KiB in one of its frames.
  std::array<std::byte, 4 * kKiB> frames;
  explicit_bzero(frames.data(), frames.size());
}

Outcome collect(Target& target) {
  Outcome outcome{.complete = false, .work = 0, .swept = {}};
  if (!make_workspace()) return outcome;
  // A handler could move a pointer behind the search, or jump out of it.
  const uint64_t mask = os::block_asynchronous_signals();
  // This puts the caller's registers on its stack, where the search finds them.
  os::PreservedRegisters registers;
  os::save_preserved_registers(registers);
  call_on_own_stack([&] { outcome = run_scan(target); });
  // What the scan has read must not reach a stack, where it would pin its objects next time.
  os::clear_vector_registers();
  explicit_bzero(registers.data(), sizeof(registers));
  os::restore_signal_mask(mask);
  return outcome;
}

Statistics statistics() {
  return {health.scans,   health.failed_scans, totals.total_pause, totals.longest_pause,
          totals.scanned, totals.reclaimed,    totals.pinned};
}

void use_page_source(os::PageSource source) { (*workspace)->roots.use(source); }

}  // namespace cling::scan
