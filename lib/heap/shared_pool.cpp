#include "heap/shared_pool.h"

#include "heap/central.h"
#include "heap/thread_heap.h"

namespace cling::heap {
namespace {

using enum Bucket::State;

bool is_lent(const Bucket& bucket) {
  return bucket.lender != nullptr && bucket.lender->passes() == bucket.lender_passes;
}

// A fast free ends with the store that shows its slot as free, so none is under way in a bucket
// that is wholly free.
void end_loan_if_over(Bucket& bucket, bool is_wholly_free) {
  if (bucket.lender != nullptr && (is_wholly_free || !is_lent(bucket))) bucket.lender = nullptr;
}

}  // namespace

void* SharedPool::take_slot(size_t slot_size, bool may_grow, unsigned skips) {
  for (;;) {
    if (Bucket* bucket = current_) {
      if (void* object = take_from(*bucket, skips)) return object;
      withdraw(*bucket);
      file(*bucket);
    }
    current_ = next_bucket(slot_size, may_grow);
    if (current_ == nullptr) return nullptr;
    current_->state = kCurrent;
    spares_.add(*current_);
  }
}

void* SharedPool::take_from(Bucket& current, unsigned skips) {
  const bool is_wholly_free = current.is_wholly_free();
  end_loan_if_over(current, is_wholly_free);
  const bool may_take_any = current.lender == nullptr;
  if ((current.is_pristine || current.lacks_pages()) &&
      (may_take_any || current.were_remote_slots_swept)) {
    spares_.remove(current);
    retention::note_use(current, current.extent().size());
    spares_.add(current);
  }
  const bool is_drained = is_wholly_free && !current.is_starter();
  void* object = current.take_one_slot(may_take_any, skips);
  if (object != nullptr) spares_.renew(current, is_drained ? kDrained : kCurrent);
  return object;
}

// Lent buckets come first, since they can serve in no other way.
Bucket* SharedPool::next_bucket(size_t slot_size, bool may_grow) {
  Bucket* bucket = lent_.front();
  Bucket* starter = best_starter();
  if (bucket == nullptr && starter != nullptr && starter->state != kShelved) bucket = starter;
  if (bucket == nullptr) bucket = best_with_pages();
  if (bucket == nullptr) bucket = starter != nullptr ? starter : best_shelved();
  if (bucket != nullptr) {
    withdraw(*bucket);
  } else if (may_grow) {
    // Pools here fill their buckets slowly, so a sweep would take back pages that were fetched
    // ahead.
    bucket = plan_.make_bucket(key_, slot_size, false);
    if (bucket != nullptr) plan_.note_taken(*bucket);
  }
  return bucket;
}

Bucket* SharedPool::best_with_pages() {
  if (Bucket* bucket = stock_.partial.front()) return bucket;
  for (BucketList* list : {&lent_, &waiting_})
    for (int looks = 0; looks < 4 && !list->empty(); ++looks, list->rotate())
      if (!is_lent(*list->front())) return list->front();
  return stock_.best();
}

// A lender may sleep for ever, and a thread that frees what it has just taken would then never get
// off this lock. So there are exceptions, each after a longer wait, which is shorter in a crowd.
bool SharedPool::refuses_to_grow(bool has_waited) {
  constexpr uint32_t kRefusalsPerStep = 16;
  if (lent_.empty()) return false;
  refusals_ += has_waited ? kRefusalsPerStep : 1;
  if (refusals_ <= kRefusalsPerStep * exceptions_) return true;
  refusals_ = 0;
  if (exceptions_ < UINT16_MAX) ++exceptions_;
  return false;
}

BucketList& SharedPool::list_of(const Bucket& bucket) {
  if (bucket.lender != nullptr) return bucket.state == kWaiting ? waiting_ : lent_;
  if (bucket.is_starter()) return starters_;
  return bucket.state == kShelved ? shelf_ : stock_.list_of(bucket);
}

void SharedPool::withdraw(Bucket& bucket) {
  const Bucket::State state = bucket.state;
  if (&bucket == current_)
    current_ = nullptr;
  else if (state != kFull)
    list_of(bucket).remove(bucket);
  if (bucket.age.next != nullptr) spares_.remove(bucket);
  if (state == kShelved && bucket.shares_pages())
    retention::note_refault(central::unshelve(bucket));
  bucket.state = kFull;
}

void SharedPool::file(Bucket& bucket) {
  if (bucket.state == kShelved) {
    bucket.lender = nullptr;
    return list_of(bucket).push_back(bucket);
  }
  // The state comes first: a remote free that the count misses then finds it full, and acts.
  const bool was_swept = bucket.state.exchange(kFull) == kSwept;
  const size_t free = bucket.count_free();
  if (free == 0) return;
  const bool is_wholly_free = free == bucket.slot_count;
  end_loan_if_over(bucket, is_wholly_free);
  const bool is_swept = was_swept && !is_wholly_free;
  if (bucket.lender != nullptr && !bucket.has_remote_bits()) {
    if (free < bucket.worth_reusing(bucket.slot_count)) return;
    bucket.state = kWaiting;
  } else {
    bucket.state = is_swept ? kSwept : is_wholly_free && !bucket.is_starter() ? kHot : kPartial;
  }
  if (bucket.lender != nullptr)
    list_of(bucket).push_back(bucket);
  else
    bucket.is_starter() ? starters_.push_front(bucket) : stock_.add(bucket);
  if (!is_swept) spares_.add(bucket);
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
