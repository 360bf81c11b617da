#include "heap/retention.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "os/extent.h"
#include "support/relaxed.h"

namespace cling::heap {
namespace {

constexpr size_t kSharedAllowance = 32 * kMiB;
constexpr size_t kSmallestAllowance = kMiB;
constexpr size_t kSharedCredit = 256 * kMiB;
// Discards go in batches, so that neighbours share a system call.
constexpr size_t kSmallestBatch = 256 * kKiB;

constinit Relaxed<size_t> allowance = kSharedAllowance;
constinit std::atomic<size_t> total_credit = 0;

}  // namespace

void Retention::set_heap_count(size_t count) {
  allowance = std::max(kSmallestAllowance, kSharedAllowance / count);
}

void Retention::activate(size_t bytes) {
  active_ += bytes;
  peak_ = std::max(peak_, active_);
}

void Retention::remove_hot(size_t bytes) {
  hot_ -= bytes;
  least_hot_ = std::min(least_hot_, hot_);
}

void Retention::note_refault(size_t bytes) {
  // Threads that race here overshoot by one bucket each.
  const size_t total = total_credit;
  if (total >= kSharedCredit) return;
  bytes = std::min(bytes, kSharedCredit - total);
  total_credit += bytes;
  credit_ += bytes;
}

// Hot buckets stay within the allowance, and raise the heap's peak by only a little.
size_t Retention::excess() const {
  const size_t earned = std::max(std::min(credit_, peak_ / 4), credit_ / 8);
  const size_t slack = std::max(kSmallestAllowance, peak_ / 16) + earned;
  const size_t limit = std::min(allowance + credit_, peak_ + slack - active_);
  return hot_ > limit ? std::max(hot_ - limit, kSmallestBatch) : 0;
}

size_t Retention::end_period() {
  const size_t unused = std::exchange(least_hot_, hot_);
  const size_t lapsed = std::min(credit_, std::max(unused, credit_ / 8));
  credit_ -= lapsed;
  total_credit -= lapsed;
  return unused;
}

}  // namespace cling::heap
