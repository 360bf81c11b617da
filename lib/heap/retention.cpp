#include "heap/retention.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <utility>

#include "os/processor.h"
#include "support/options.h"
#include "support/relaxed.h"

namespace cling::heap::retention {
namespace {

constexpr size_t kHotAllowance = 16 * kMiB;
constexpr size_t kMostCredit = 256 * kMiB;
constexpr size_t kTinyHeap = 3 * kMiB;
constexpr size_t kSmallestSlack = 128 * kKiB;
// A small heap earns at most this much more slack.
constexpr size_t kEarnedSlack = 10 * kMiB;
// Pages go back in batches, so that neighbours share a system call.
constexpr size_t kBatch = 128 * kKiB;
// Away from the peak a batch is larger, so that whole huge pages go without being split.
constexpr size_t kLargeBatch = 8 * kMiB;

// These change when pages come or go.
alignas(os::kCacheLineSize) constinit std::atomic<size_t> resident = 0;
constinit std::atomic<size_t> grown = 0;
// The most that was resident and not hot.
constinit Relaxed<size_t> peak = kSmallestSlack;
// The latest growth, if it was a range. That is often a larger copy of one that is about to be
// freed, and is not yet filled, so it does not count towards the peak until the heap grows again or
// cycles.
constinit Relaxed<size_t> unproven = 0;
// What refaults have earned.
constinit Relaxed<size_t> credit = 0;
constinit Relaxed<Stamp> period_start = 0;

alignas(os::kCacheLineSize) constinit std::atomic<size_t> hot = 0;
alignas(os::kCacheLineSize) constinit Relaxed<bool> is_alarmed = false;
constinit Relaxed<uint32_t> periods = 0;

size_t excess(size_t bytes, size_t limit) { return bytes - std::min(bytes, limit); }
size_t in_batches(size_t bytes) { return bytes == 0 ? 0 : std::max(bytes, kBatch); }

size_t most_hot_bytes() { return kHotAllowance + std::min(credit.get(), kMostCredit); }
size_t active_bytes() { return excess(resident, hot); }

// How far free pages may raise the peak.
size_t least_slack() { return std::max(kSmallestSlack, peak / 128); }

// A growing heap would otherwise discard the same scratch buffers again and again.
size_t hot_slack() { return std::max(least_slack(), std::min(credit / 4, peak / 32)); }

// A program earns more only by faulting its whole heap in again and again: until then, those faults
// cost it no more than its first ones did.
size_t earned_slack() {
  const size_t earned = excess(credit, std::min(2 * peak, kMostCredit / 2 + peak / 2)) / 4;
  return std::min(earned, kEarnedSlack + peak / 8);
}

void grow(size_t bytes, bool is_refault, bool is_range) {
  if (bytes == 0) return;
  resident += bytes;
  grown += bytes;
  if (is_refault) credit = std::min(credit + bytes, kMostCredit + peak);
  // New addresses mean a new phase, which is less likely to need the free pages of the last.
  if (const size_t was = peak; !is_refault && was > active_bytes() + bytes + kBatch)
    peak = was - bytes;
  unproven = is_range && (!is_refault || earned_slack() == 0) ? bytes : 0;
  if (bytes_above_peak() > 0 || excess_hot_bytes() > 0) is_alarmed = true;
}

}  // namespace

// Relaxed: a stamp that is a little early only makes a spare stale a little sooner.
Stamp now() { return static_cast<Stamp>(grown.load(std::memory_order_relaxed) / kRangeGrain); }

void note_refault(size_t bytes) { grow(bytes, true, false); }
void note_kept(size_t bytes) { resident += bytes; }
void note_return(size_t bytes) { resident -= bytes; }

void note_use(Bucket& bucket, size_t bytes) {
  const bool is_new = std::exchange(bucket.is_pristine, false);
  // Its run is the next power of two.
  if (bucket.is_starter()) return grow(is_new ? std::bit_ceil(bytes) : 0, false, false);
  const size_t before = bucket.resident_bytes();
  bytes = align_up(bytes, kRangeGrain);
  if (bytes <= before) return;
  bucket.resident_grains = static_cast<uint32_t>(bytes / kRangeGrain);
  bucket.were_remote_slots_swept = false;
  grow(bytes - before, !is_new, bucket.is_range());
}

void add_hot(size_t bytes) {
  hot += bytes;
  if (excess_hot_bytes() > 0) is_alarmed = true;
}

void remove_hot(size_t bytes) { hot -= bytes; }

size_t resident_bytes() { return resident; }

bool is_heap_tiny() { return resident < kTinyHeap; }

bool take_alarm() {
  if (!is_alarmed || is_heap_tiny()) return false;
  is_alarmed = false;
  return true;
}

size_t bytes_above_peak() { return in_batches(excess(active_bytes(), peak)); }

size_t excess_hot_bytes() {
  if (hot > most_hot_bytes())
    return excess(hot, most_hot_bytes() - (options.huge_pages ? kLargeBatch : kBatch));
  const size_t room = excess(peak, active_bytes()) + hot_slack();
  return hot <= room ? 0 : in_batches(excess(hot, room + earned_slack()));
}

Stamp stale_cutoff() {
  return now() - static_cast<Stamp>((least_slack() + earned_slack() / 4) / kRangeGrain);
}

// A peak from which the heap has fallen far is forgotten: it may have been untouched pages.
void reset_peak() {
  const size_t active = active_bytes();
  const size_t proven = excess(active, unproven);
  peak = proven > peak ? proven + kBatch : std::min(peak.get(), active + most_hot_bytes());
}

Stamp end_period() {
  periods = periods + 1;
  credit = credit - credit / 8;
  const Stamp start = period_start;
  period_start = static_cast<Stamp>(grown.fetch_add(kMoment * kRangeGrain) / kRangeGrain);
  return start;
}

uint32_t period() { return periods; }

void note_expiry(size_t bytes) { credit = excess(credit, bytes); }

}  // namespace cling::heap::retention
