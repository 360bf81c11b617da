// Where a thread's buckets go as their slots are freed: to its own spares while its budget covers
// them, and otherwise to the commons.

#include "heap/commons.h"
#include "heap/thread_heap.h"
#include "heap/threads.h"

namespace cling::heap {

using enum Bucket::State;

bool ThreadHeap::is_mine() const { return this == this_thread.own; }

void ThreadHeap::set_has_thread(bool has_thread) {
  const os::Hold hold(lock_);
  has_thread_ = has_thread;
  if (has_thread) borrower_.note_new_thread();
  pass();
}

void ThreadHeap::free_and_refile(Bucket& bucket, size_t index) {
  {
    const os::Hold hold(lock_);
    pass();
    if (bucket.holder == this) [[likely]] {
      BitmapWord& word = bucket.own_words()[index / kSlotsPerWord];
      // Pairs with the loads of a remote thread that finds the bucket wholly free.
      word.store(word | Bucket::bit_of(index), std::memory_order_release);
      return refile(bucket);
    }
  }
  if (bucket.free_remotely(index)) refile_anywhere(bucket);
}

void ThreadHeap::reopen_fast_path(Bucket& bucket) {
  const os::Hold hold(lock_);
  pass();
  if (bucket.holder != this) return;
  bucket.merge(this);
  // The next free sets it properly.
  bucket.countdown = 1;
}

void ThreadHeap::refile_anywhere(Bucket& bucket) {
  for (;;) {
    ThreadHeap* heap = bucket.holder;
    if (heap == nullptr) {
      if (commons::try_refile(bucket)) return;
      continue;
    }
    const os::Hold hold(heap->lock_);
    if (bucket.holder == heap) return heap->refile(bucket);
  }
}

// While a slot is live the owner may be in a fast free, so nobody else may merge or set the
// countdown.
void ThreadHeap::refile(Bucket& bucket) {
  const Bucket::State state = bucket.state;
  const bool is_owner = !may_be_in_fast_path();
  if (is_owner) bucket.countdown = Bucket::kLongestCountdown;
  if (state == kCurrent || state == kHot) return;
  if (is_owner) bucket.merge(this);
  const size_t live = bucket.slot_count - bucket.count_free();
  const bool is_full = live == bucket.slot_count;
  const bool is_hot = live == 0 && !bucket.is_starter();
  if (is_owner && (is_full || (live > 0 && !bucket.is_starter())))
    bucket.countdown = static_cast<uint16_t>(is_full ? 1 : live);
  if (is_full || (state == kPartial && !is_hot)) return;

  Bin& bin = bins_.find(bucket.key);
  withdraw(bin, bucket);
  // Relaxed: whichever state a remote free sees, it acts if it leaves the bucket wholly free.
  bucket.state.store(is_hot ? kHot : kPartial, std::memory_order_relaxed);
  if (!keeps(bin, bucket) && commons::open_pool(bucket.key)) return hand_over(bucket);
  CLING_ASSERT(&bin != &no_bin);
  bin.stock.add(bucket);
  if (!bucket.is_starter()) spares_.add(bucket);
}

// Takes a bucket that no cursor is on off its list, as kFull.
void ThreadHeap::withdraw(Bin& bin, Bucket& bucket) {
  const Bucket::State state = bucket.state;
  if (state == kFull) return;
  bin.stock.remove(bucket);
  if (state != kSwept && !bucket.is_starter()) spares_.remove(bucket);
  // Relaxed: as in refile().
  bucket.state.store(kFull, std::memory_order_relaxed);
}

bool ThreadHeap::keeps(const Bin& bin, const Bucket& bucket) {
  if (&bin == &no_bin || bin.is_denied) return false;
  if (bucket.is_starter()) return !bin.plan.has_outgrown_starters();
  if (is_mine() && number_ < (bucket.state == kHot ? 1 : kFavouredHeaps)) return true;
  return spare_budget_.covers(spares_.bytes() + bucket.resident_bytes());
}

// For a bucket that is on no list, and whose pool is open.
void ThreadHeap::hand_over(Bucket& bucket) {
  commons::receive(bucket, may_be_in_fast_path() ? bucket.lender : nullptr);
}

void ThreadHeap::reclaim(Goal& goal) {
  if (!spares_.could_serve(goal)) return;
  const os::Hold hold(lock_);
  spares_.reclaim(
      goal, [this](Bucket& bucket) { withdraw(bins_.find(bucket.key), bucket); },
      [this](Bucket& bucket) {
        if (bucket.state != kSwept || !is_mine() || number_ >= kFavouredHeaps)
          return hand_over(bucket);
        // It is worth another look when an eighth of what is left has been freed.
        bucket.countdown = static_cast<uint16_t>((bucket.slot_count - bucket.count_free()) / 8 + 1);
        bins_.find(bucket.key).stock.add(bucket);
      });
  spare_budget_.settle(spares_.bytes());
}

void ThreadHeap::settle() {
  if (!spare_budget_.has_drawn() || !lock_.try_lock()) return;
  spare_budget_.settle(spares_.bytes());
  lock_.unlock();
}

void ThreadHeap::prepare_trim() {
  const os::Hold hold(lock_);
  bins_.for_each([this](Bin& bin) {
    if (bin.current != nullptr && !bin.current->is_starter() && !may_be_in_fast_path()) {
      Bucket& bucket = leave_current(bin);
      bucket.state = kFull;
      refile(bucket);
    }
    if (is_mine()) bin.is_denied = false;
    BucketList swept;
    for (BucketList* list : {&bin.stock.partial, &bin.stock.idle}) {
      for (Bucket* next = list->front(); next != nullptr;) {
        Bucket& bucket = *std::exchange(next, list->after(*next));
        if (bucket.state != kSwept) continue;
        withdraw(bin, bucket);
        swept.push_back(bucket);
      }
    }
    while (Bucket* bucket = swept.front()) {
      swept.remove(*bucket);
      refile(*bucket);
    }
  });
}

}  // namespace cling::heap
