#include "heap/shared_pool.h"

#include "heap/central.h"
#include "heap/thread_heap.h"

namespace cling::heap {

using enum Bucket::State;

bool SharedPool::is_lent(Bucket& bucket) {
  if (bucket.lender != nullptr && bucket.lender->passes() != bucket.lender_passes)
    bucket.lender = nullptr;
  return bucket.lender != nullptr;
}

void* SharedPool::take_slot(size_t slot_size, bool may_grow) {
  // Once it has stopped counting, threads only read the pool.
  if (uses_ < kMostUses) ++uses_;
  for (;;) {
    if (Bucket* bucket = current_) {
      const bool is_drained = !bucket->is_starter() && bucket->is_wholly_free();
      if (void* object = bucket->take_one_slot(!is_lent(*bucket))) {
        spares_.renew(*bucket, is_drained ? kDrained : kCurrent);
        return object;
      }
      withdraw(*bucket);
      file(*bucket);
    }
    current_ = next_bucket(slot_size, may_grow);
    if (current_ == nullptr) return nullptr;
    current_->state = kCurrent;
    retention::note_use(*current_, current_->extent().size());
    spares_.add(*current_);
  }
}

Bucket* SharedPool::next_bucket(size_t slot_size, bool may_grow) {
  Bucket* bucket = best_starter();
  if (bucket == nullptr || (bucket->state == kShelved && stock_.best() != nullptr))
    bucket = best_blocks();
  if (bucket != nullptr) {
    withdraw(*bucket);
  } else if (may_grow) {
    bucket = plan_.make_bucket(key_, slot_size);
    if (bucket != nullptr) plan_.note_taken(*bucket);
  }
  return bucket;
}

Bucket* SharedPool::best_blocks() {
  if (Bucket* bucket = stock_.best()) return bucket;
  for (int looks = 0; looks < 4 && !waiting_.empty(); ++looks, waiting_.rotate())
    if (!is_lent(*waiting_.front())) return waiting_.front();
  return shelf_.front();
}

BucketList& SharedPool::list_of(const Bucket& bucket) {
  if (bucket.state == kWaiting) return waiting_;
  if (bucket.is_starter()) return starters_;
  return bucket.state == kShelved ? shelf_ : stock_.list_of(bucket);
}

void SharedPool::withdraw(Bucket& bucket) {
  const Bucket::State state = bucket.state;
  const bool is_current = &bucket == current_;
  if (is_current) current_ = nullptr;
  if (!is_current && state != kFull) list_of(bucket).remove(bucket);
  if (is_current || state == kPartial || state == kHot) spares_.remove(bucket);
  if (state == kShelved && bucket.is_starter())
    retention::note_refault(central::unshelve_starter(bucket));
  bucket.state = kFull;
}

void SharedPool::file(Bucket& bucket) {
  if (bucket.state == kShelved) {
    bucket.lender = nullptr;
    return list_of(bucket).push_back(bucket);
  }
  // The state comes first: a remote free that the count misses then finds it full, and acts.
  const bool is_swept = bucket.state.exchange(kFull) == kSwept;
  const size_t free = bucket.count_free();
  if (free == 0) return;
  if (free == bucket.slot_count) {
    // A fast free ends with the store that shows its slot as free.
    bucket.lender = nullptr;
    bucket.state = bucket.is_starter() ? kPartial : kHot;
  } else if (!is_lent(bucket) || bucket.has_remote_bits()) {
    bucket.state = is_swept ? kSwept : kPartial;
  } else {
    if (free < Bucket::worth_reusing(bucket.slot_count)) return;
    bucket.state = kWaiting;
    sweep(bucket);
    return waiting_.push_back(bucket);
  }
  bucket.is_starter() ? starters_.push_front(bucket) : stock_.add(bucket);
  if (bucket.state != kSwept) spares_.add(bucket);
}

void SharedPool::refile(Bucket& bucket) {
  const Bucket::State state = bucket.state;
  if (&bucket == current_ || state == kHot || state == kShelved) return;
  if (state == kPartial && !bucket.is_wholly_free()) return;
  withdraw(bucket);
  file(bucket);
}

void SharedPool::move_shelf_to(BucketList& buckets) {
  while (Bucket* bucket = shelf_.front()) {
    shelf_.remove(*bucket);
    buckets.push_back(*bucket);
  }
}

}  // namespace cling::heap
