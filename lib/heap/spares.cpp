#include "heap/spares.h"

#include <algorithm>
#include <span>

#include "heap/central.h"
#include "heap/huge_pages.h"
#include "site/stack_bounds.h"

namespace cling::heap {
namespace {

using enum Bucket::State;

// Gives back the free pages of a bucket with a live slot, and returns how many bytes went. No slot
// is handed out meanwhile, and the free pages include those of the last sweep.
size_t sweep(Bucket& bucket) {
  if (bucket.is_starter()) return 0;
  size_t kept = bucket.extent().size();
  bucket.for_each_free_run([&](Extent run) { kept -= run.size(); });
  if (kept >= bucket.resident_bytes()) return 0;
  bucket.for_each_free_run([](Extent run) { return_pages(run); });
  bucket.were_remote_slots_swept |= bucket.has_remote_bits();
  const size_t returned = bucket.resident_bytes() - kept;
  bucket.resident_grains = static_cast<uint32_t>(kept / kRangeGrain);
  retention::note_return(returned);
  return returned;
}

// Neighbours go in one system call.
void return_whole(std::span<Bucket*> buckets) {
  std::ranges::sort(buckets, {}, &Bucket::base);
  Extent run;
  for (Bucket* bucket : buckets) {
    const Extent extent = bucket->extent();
    if (extent.begin != run.end) return_pages(std::exchange(run, extent));
    run.end = extent.end;
    retention::note_return(bucket->resident_bytes());
    bucket->resident_grains = 0;
    bucket->state = kShelved;
  }
  return_pages(run);
}

}  // namespace

Bucket* find_fit(BucketList& list, size_t size, size_t alignment) {
  constexpr int kMostLooks = 8;
  for (int looks = 0; looks < kMostLooks && !list.empty(); ++looks, list.rotate()) {
    Bucket* range = list.front();
    if (range->extent().size() >= size && align_down(range->base, alignment) == range->base)
      return range;
  }
  return nullptr;
}

void Spares::Queue::publish() {
  has_any = !buckets.empty();
  if (!buckets.empty()) oldest = buckets.front()->stamp;
}

// Nobody hears of frees into a drained bucket, but it is most likely wholly free again.
Goal::Queue Spares::queue_of(const Bucket& bucket) const {
  const Bucket::State state = bucket.state;
  return counts_hot_ && (state == kHot || state == kDrained) ? Goal::kHot : Goal::kOthers;
}

void Spares::add(Bucket& bucket) {
  const Goal::Queue queue = queue_of(bucket);
  bucket.stamp = retention::now();
  queues_[queue].buckets.push_back(bucket);
  queues_[queue].publish();
  bytes_ += bucket.resident_bytes();
  if (queue == Goal::kHot) retention::add_hot(bucket.resident_bytes());
}

void Spares::remove(Bucket& bucket) {
  const Goal::Queue queue = queue_of(bucket);
  queues_[queue].buckets.remove(bucket);
  queues_[queue].publish();
  bytes_ -= bucket.resident_bytes();
  if (queue == Goal::kHot) retention::remove_hot(bucket.resident_bytes());
}

void Spares::renew(Bucket& bucket, Bucket::State state) {
  if (retention::now() - bucket.stamp < retention::kMoment && bucket.state == state) return;
  remove(bucket);
  bucket.state = state;
  add(bucket);
}

void Spares::reclaim(Goal& goal, Callback<void(Bucket&)> withdraw, Callback<void(Bucket&)> file) {
  while (could_serve(goal)) site::call_with_room([&] { reclaim_batch(goal, withdraw, file); });
}

[[gnu::noinline]] void Spares::reclaim_batch(Goal& goal, Callback<void(Bucket&)> withdraw,
                                             Callback<void(Bucket&)> file) {
  std::array<Bucket*, 256> batch;
  size_t count = 0;
  for (; count < batch.size() && could_serve(goal); --goal.visits) {
    Bucket& bucket = *queues_[goal.queue].buckets.front();
    withdraw(bucket);
    // The state comes first: a remote free that the next line misses then acts.
    bucket.state = kSwept;
    if (!bucket.is_wholly_free()) {
      goal.note_returned(sweep(bucket));
      file(bucket);
    } else if (bucket.shares_pages()) {
      const size_t resident = bucket.resident_bytes();
      bucket.resident_grains = 0;
      const size_t returned = resident + central::shelve(bucket);
      retention::note_return(returned);
      goal.note_returned(returned);
      file(bucket);
    } else {
      goal.note_returned(bucket.resident_bytes());
      batch[count++] = &bucket;
    }
  }
  return_whole({batch.data(), count});
  for (Bucket* bucket : std::span(batch.data(), count)) file(*bucket);
}

}  // namespace cling::heap
