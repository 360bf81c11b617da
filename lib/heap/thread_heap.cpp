// Where a thread's buckets come from: its own spares, then the commons, then new addresses.

#include "heap/thread_heap.h"

#include "heap/commons.h"
#include "heap/growth.h"
#include "heap/huge_pages.h"
#include "heap/reclaim.h"

namespace cling::heap {
namespace {

using enum Bucket::State;

constexpr size_t kEarnedByContention = 256 * kKiB;

// A site that passes from one class to the next would leave each behind with all of its addresses.
// Twice the room serves it for the next four.
BinKey with_room_to_drift(BinKey key) {
  const SizeClass size_class = key.size_class();
  if (commons::has_pool(key) || !size_class.previous().is_range() ||
      !commons::has_pool({key.site(), size_class.previous()}))
    return key;
  return {key.site(), SizeClass::of_range(room_for_range(size_class.size(), size_class.size()))};
}

// The free that made a spare has read the clock, so its reuse need not.
void finish_refill(bool is_from_own_spare) {
  is_from_own_spare ? reclaim::heed_alarm() : reclaim::tick();
}

}  // namespace

bool ThreadHeap::refill(Bin& bin) {
  if (bin.advance()) return true;
  if (bin.is_denied) return false;
  if (bin.current != nullptr) bin.plan.note_filled(*bin.current);
  bool has_slot = false;
  bool has_spare = false;
  {
    const os::Hold hold(lock_);
    pass();
    bin.is_parked = false;
    if (bin.current != nullptr && renew_cursor(bin)) return true;
    has_spare = bin.stock.best() != nullptr;
    has_slot = move_cursor(bin);
  }
  finish_refill(has_spare);
  return has_slot;
}

bool ThreadHeap::renew_cursor(Bin& bin) {
  Bucket& bucket = *bin.current;
  // The state comes first: a remote free that the merge misses then finds it full, and acts.
  bucket.state = kFull;
  bucket.merge(this);
  // Picking up the last few slots again and again would make every allocation slow.
  const size_t free = bucket.count_own_free();
  const size_t wanted = bucket.worth_reusing(bucket.slot_count);
  if (free >= wanted) {
    bucket.state = kCurrent;
    return bin.seek(0);
  }
  bucket.countdown = static_cast<uint16_t>(wanted - free);
  if (bucket.is_starter()) bin.plan.note_exhausted_starter();
  leave_current(bin);
  return false;
}

bool ThreadHeap::move_cursor(Bin& bin) {
  Bucket* bucket = take_spare(bin);
  const bool is_own = bucket != nullptr;
  if (!is_own) bucket = borrow_or_make(bin);
  if (bucket == nullptr) return false;
  const bool takes_pages = bucket->lacks_pages();
  const bool was_shelved = !bucket->is_pristine && bucket->resident_bytes() == 0;
  retention::note_use(*bucket, bucket->extent().size());
  if (!borrower_.pay_for_cursor(*bucket)) {
    bin.is_denied = true;
    refile(*bucket);
    return false;
  }
  // Relaxed: a remote free that sees an older state only takes the lock for nothing.
  bucket->state.store(kCurrent, std::memory_order_relaxed);
  bucket->countdown = Bucket::kLongestCountdown;
  bucket->merge(this);
  bin.current = bucket;
  if (!bucket->is_starter()) {
    if (takes_pages) sweep_currents(bucket->extent().size());
    if (was_shelved && bin.plan.is_dense(bin.slot_size)) fetch_pages(bucket->extent());
    currents_.push_back(*bucket);
  }
  if (!is_own) bin.plan.note_taken(*bucket);
  return bin.seek(0);
}

Bucket* ThreadHeap::take_spare(Bin& bin) {
  while (Bucket* bucket = bin.stock.best()) {
    withdraw(bin, *bucket);
    if (!bucket->is_starter() || !bin.plan.has_outgrown_starters() || !commons::open_pool(bin.key))
      return bucket;
    hand_over(*bucket);
  }
  return nullptr;
}

Bucket* ThreadHeap::borrow_or_make(Bin& bin) {
  const bool wants_starter = bin.plan.wants_starter(bin.slot_size);
  bin.is_denied = !borrower_.could_pay_for_cursor(wants_starter ? bin.slot_size : kBlockSize);
  if (bin.is_denied) return nullptr;
  const commons::Loan loan = commons::lend(bin.key, wants_starter, *this);
  note_loan(loan.has_waited);
  bin.is_denied = loan.must_share;
  if (loan.bucket != nullptr || loan.must_share) return loan.bucket;
  // Most bins never get beyond their starter runs, and never need a pool.
  if (!wants_starter && !commons::open_pool(bin.key)) return nullptr;
  return hold_new(bin.plan.make_bucket(bin.key, bin.slot_size));
}

Bucket* ThreadHeap::hold_new(Bucket* bucket) {
  if (bucket == nullptr) return nullptr;
  bucket->holder = this;
  bucket->state = kFull;
  return bucket;
}

void ThreadHeap::note_loan(bool has_waited) {
  spare_budget_.earn(contention_.is_high_after(has_waited) ? kEarnedByContention : 0);
}

// The caller gives the bucket its next state.
Bucket& ThreadHeap::leave_current(Bin& bin) {
  Bucket& bucket = *bin.current;
  if (!bucket.is_starter()) currents_.remove(bucket);
  bin.word = &no_slots;
  bin.current = nullptr;
  borrower_.refund_cursor(bucket);
  return bucket;
}

// A bin that has gone quiet would keep its current bucket for ever. A few are checked whenever the
// heap takes pages, which is when theirs are worth having.
void ThreadHeap::sweep_currents(size_t taken_bytes) {
  const Bucket* first_kept = nullptr;
  for (size_t left = std::min<size_t>(taken_bytes / kRangeGrain, 256); left > 0; --left) {
    if (currents_.empty() || currents_.front() == first_kept) return;
    Bucket& bucket = *currents_.front();
    currents_.rotate();
    if (!bucket.is_wholly_free()) {
      if (first_kept == nullptr) first_kept = &bucket;
      continue;
    }
    Bin& bin = bins_.find(bucket.key);
    bin.plan.note_unneeded(bucket);
    leave_current(bin).state = kFull;
    refile(bucket);
  }
}

ThreadHeap::Range ThreadHeap::take_range(Site site, size_t size, size_t capacity,
                                         size_t alignment) {
  const BinKey key(site, SizeClass::of_range(capacity));
  Range range{nullptr, Contents::kDirty};
  commons::Loan loan;
  bool is_own = false;
  {
    const os::Hold hold(lock_);
    pass();
    range.bucket = take_hot_range(key, size, alignment);
    is_own = range.bucket != nullptr;
    if (!is_own) {
      loan = commons::lend_range(key, size, alignment, *this);
      note_loan(loan.has_waited);
      range.bucket = loan.bucket;
    }
    if (range.bucket == nullptr) {
      const BinKey roomy = capacity == size ? with_room_to_drift(key) : key;
      if (commons::open_pool(roomy))
        range.bucket = hold_new(make_range(roomy, size, alignment, capacity > size));
      if (range.bucket == nullptr) return range;
    }

    Bucket& bucket = *range.bucket;
    if (bucket.resident_bytes() == 0)
      range.contents = bucket.is_pristine ? Contents::kZero : Contents::kDiscarded;
    bucket.merge(this);
    // Relaxed: handing the object to another thread orders this before its free.
    bucket.own_words()[0].store(0, std::memory_order_relaxed);
    bucket.countdown = 1;
    bucket.set_range_size(size);
    retention::note_use(bucket, size);
    if (range.contents != Contents::kDirty) sweep_currents(size);
  }
  if (!is_own) {
    const BinKey taken = range.bucket->key;
    if (borrower_.is_eager_for(taken)) find_or_add_bin(taken, 0);
    note_shared(taken, 0, loan.has_waited);
  }
  finish_refill(is_own);
  return range;
}

Bucket* ThreadHeap::take_hot_range(BinKey key, size_t size, size_t alignment) {
  SizeClass tried = key.size_class();
  for (int step = 0; step <= commons::kLargerRangeClasses; ++step, tried = tried.next()) {
    Bin& bin = bins_.find({key.site(), tried});
    if (Bucket* range = find_fit(bin.stock.idle, size, alignment)) {
      bin.is_parked = false;
      withdraw(bin, *range);
      return range;
    }
  }
  return nullptr;
}

}  // namespace cling::heap
