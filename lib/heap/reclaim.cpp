#include "heap/reclaim.h"

#include "heap/central.h"
#include "heap/commons.h"
#include "heap/one_time.h"
#include "heap/page_bank.h"
#include "heap/threads.h"
#include "heap/validate.h"
#include "os/process.h"
#include "support/options.h"

namespace cling::heap::reclaim {
namespace {

constexpr uint64_t kPeriodMilliseconds = 1000;
// The heaps that are not favoured hold little, so a search for room looks at only a few.
constexpr size_t kHeapsPerSearch = 16;
// Partial buckets may have no free page, so there is a bound on those that a search looks at.
constexpr size_t kFewestVisits = 64;
constexpr size_t kBytesPerVisit = 8 * kKiB;
// When a small heap leaps past its peak, the unused end of a huge page is a noticeable part of it.
constexpr size_t kLeap = kMiB;
constexpr size_t kSmallHeap = 128 * kMiB;

// A sweep of the one-time addresses reads all their records.
constexpr size_t kFreedPerSweep = 256 * kKiB;

// Whoever moves this on does the period's work, and may use the other two.
alignas(os::kCacheLineSize) constinit std::atomic<uint64_t> due = 0;
constinit Relaxed<retention::Stamp> expiry_cutoff = 0;
constinit Relaxed<bool> is_expiring = false;

void pursue(Goal& goal, size_t other_heaps) {
  const auto visit = [&goal](ThreadHeap& heap) {
    heap.reclaim(goal);
    return !goal.is_met();
  };
  commons::reclaim(goal);
  threads::visit_oldest_heaps(ThreadHeap::kFavouredHeaps, visit);
  if (goal.queue == Goal::kOthers) threads::visit_next_heaps(other_heaps, visit);
}

// One call does a bounded share, and the next ones go on from there. True if it has finished.
bool expire() {
  const size_t bytes = options.huge_pages ? 32 * kMiB : 512 * kKiB;
  Goal hot{Goal::kHot, expiry_cutoff, bytes, bytes / kBytesPerVisit};
  pursue(hot, 0);
  retention::note_expiry(hot.returned);
  Goal others{Goal::kOthers, expiry_cutoff, hot.bytes, hot.visits};
  pursue(others, SIZE_MAX);
  return !others.is_met();
}

}  // namespace

void heed_alarm() {
  if (!retention::take_alarm()) [[likely]]
    return;
  if (retention::bytes_above_peak() > 0) page_bank::empty();
  if (const size_t bytes = retention::bytes_above_peak()) {
    Goal goal{Goal::kOthers, retention::stale_cutoff(), bytes,
              kFewestVisits + bytes / kBytesPerVisit};
    pursue(goal, kHeapsPerSearch);
    if (goal.bytes >= kLeap && retention::resident_bytes() < kSmallHeap) central::return_ahead();
  }
  one_time::sweep(kFreedPerSweep);
  retention::reset_peak();
  for (const retention::Stamp cutoff : {retention::stale_cutoff(), retention::now()}) {
    Goal goal{Goal::kHot, cutoff, retention::excess_hot_bytes()};
    pursue(goal, 0);
  }
}

void tick() {
  heed_alarm();
  const uint64_t now = os::coarse_milliseconds();
  uint64_t expected = due;
  if (now < expected || !due.compare_exchange_strong(expected, now + kPeriodMilliseconds)) return;
  if (!is_expiring) {
    expiry_cutoff = retention::end_period();
    threads::end_period();
    one_time::sweep(kRangeGrain);
    page_bank::empty();
  }
  is_expiring = !expire();
  if (is_expiring) due = now;
}

bool trim() {
  if (kDebug) validate();
  threads::cool_all();
  threads::for_each_heap([](ThreadHeap& heap) { heap.prepare_trim(); });
  size_t returned = 0;
  for (const Goal::Queue queue : {Goal::kOthers, Goal::kHot}) {
    Goal goal{queue, retention::now()};
    threads::for_each_heap([&goal](ThreadHeap& heap) { heap.reclaim(goal); });
    commons::reclaim(goal);
    returned += goal.returned;
  }
  const bool had_banked = page_bank::empty();
  return one_time::sweep(1) || returned > 0 || had_banked;
}

}  // namespace cling::heap::reclaim
