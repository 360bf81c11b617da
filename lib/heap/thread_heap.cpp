#include "heap/thread_heap.h"

#include <array>
#include <limits>

#include "heap/bucket_plan.h"
#include "heap/central.h"
#include "heap/huge_pages.h"
#include "os/pages.h"

namespace cling::heap {
namespace {

using enum Bucket::State;

constexpr uint16_t kLongestCountdown = std::numeric_limits<uint16_t>::max();

uint32_t grains_for(size_t bytes) {
  return static_cast<uint32_t>((bytes + kRangeGrain - 1) / kRangeGrain);
}

// A range that is a little too large but has its pages beats one that must fault them in.
constexpr int kRangeClassesTried = 5;

}  // namespace

Bin* ThreadHeap::add_bin(BinKey key, size_t slot_size) {
  Bin* bin = bins_.add(key);
  if (bin == nullptr) return nullptr;
  bin->slot_size = static_cast<uint32_t>(slot_size);
  bin->heap = this;
  return bin;
}

Bin* ThreadHeap::find_or_add_bin(BinKey key, size_t slot_size) {
  if (Bin& bin = bins_.find(key); bin.key == key) return &bin;
  const os::Hold hold(lock_);
  return add_bin(key, slot_size);
}

bool ThreadHeap::refill(Bin& bin) {
  if (bin.advance()) return true;
  const os::Hold hold(lock_);
  if (Bucket* exhausted = bin.current) {
    // The state comes first: a remote free that the merge misses then finds it full, and acts.
    exhausted->state = kFull;
    exhausted->merge(this);
    // Picking up the last few slots again and again would make every allocation slow.
    const size_t free = exhausted->count_own_free();
    const size_t wanted = Bucket::worth_reusing(exhausted->slot_count);
    if (free >= wanted) {
      exhausted->state = kCurrent;
      return bin.seek(0);
    }
    exhausted->countdown = static_cast<uint16_t>(wanted - free);
    if (exhausted->is_starter() && !has_outgrown_starters(bin)) ++bin.starter_refills;
    leave_current(bin);
  }

  Bucket* bucket = next_bucket(bin);
  if (bucket == nullptr) return false;
  // Relaxed: a remote free that sees an older state only takes the lock for nothing.
  bucket->state.store(kCurrent, std::memory_order_relaxed);
  bucket->countdown = kLongestCountdown;
  bucket->merge(this);
  if (!bucket->is_starter()) currents_.push_back(*bucket);
  bin.current = bucket;
  return bin.seek(0);
}

void ThreadHeap::leave_current(Bin& bin) {
  if (!bin.current->is_starter()) currents_.remove(*bin.current);
  bin.word = &no_slots;
  bin.current = nullptr;
}

Bucket* ThreadHeap::next_bucket(Bin& bin) {
  while (Bucket* bucket = bin.partial.front()) {
    bin.partial.remove(*bucket);
    if (!bucket->is_starter() || !has_outgrown_starters(bin)) return bucket;
    bucket->state = kRetired;
  }
  if (Bucket* bucket = take_hot(bin, 0, 1)) return bucket;

  Bucket* bucket = make_starter_for(bin);
  if (bucket == nullptr) bucket = make_bucket_for(bin);
  if (bucket == nullptr) return nullptr;
  bucket->resident_grains = grains_for(bucket->blocks * kBlockSize);
  adopt(bin, *bucket);
  return bucket;
}

Bucket* ThreadHeap::take_hot(Bin& bin, size_t size, size_t alignment) {
  Bucket* bucket = central::find_fit(bin.hot, size, alignment);
  if (bucket == nullptr) return nullptr;
  bin.hot.remove(*bucket);
  hot_.remove(*bucket);
  retention_.remove_hot(bucket->resident_bytes());
  retention_.activate(bucket->resident_bytes());
  return bucket;
}

// For a bucket that is new or comes from a shelf.
void ThreadHeap::adopt(Bin& bin, Bucket& bucket) {
  bucket.bin = &bin;
  if (!std::exchange(bucket.is_pristine, false)) retention_.note_refault(bucket.resident_bytes());
  if (bucket.is_starter()) return;
  sweep_currents();
  grow_by(bucket.resident_bytes());
}

void ThreadHeap::grow_by(size_t bytes) {
  retention_.activate(bytes);
  release_hot(retention_.excess());
}

ThreadHeap::Range ThreadHeap::take_range(Site site, size_t size, size_t capacity,
                                         size_t alignment) {
  const os::Hold hold(lock_);
  const SizeClass size_class = SizeClass::of_range(capacity);
  Range range{nullptr, Contents::kDirty};
  SizeClass tried = size_class;
  for (int count = 0; count < kRangeClassesTried && range.bucket == nullptr; ++count) {
    range.bucket = take_hot(bins_.find({site, tried}), size, alignment);
    tried = tried.next();
  }

  if (range.bucket == nullptr) {
    const BinKey key(site, size_class);
    Bin* bin = &bins_.find(key);
    if (bin->key != key) bin = add_bin(key, 0);
    if (bin == nullptr) return range;
    range.bucket = make_range_for(*bin, size, alignment);
    if (range.bucket == nullptr) return range;
    range.contents = range.bucket->is_pristine ? Contents::kZero : Contents::kDiscarded;
    range.bucket->resident_grains = grains_for(size);
    adopt(*bin, *range.bucket);
  }

  Bucket& bucket = *range.bucket;
  bucket.merge(this);
  // Relaxed: handing the object to another thread orders these before its free.
  bucket.own_words()[0].store(0, std::memory_order_relaxed);
  bucket.state.store(kFull, std::memory_order_relaxed);
  bucket.countdown = 1;
  set_range_size(bucket, size);
  return range;
}

void ThreadHeap::set_range_size(Bucket& bucket, size_t size) {
  const uint32_t grains = grains_for(size);
  bucket.size_units = grains;
  if (grains <= bucket.resident_grains) return;
  const size_t added = (grains - bucket.resident_grains) * kRangeGrain;
  bucket.resident_grains = grains;
  grow_by(added);
}

void ThreadHeap::resize_range(Bucket& bucket, size_t size) {
  constexpr size_t kSmallestReturnedTail = 128 * kKiB;
  const size_t usable = align_up(size, kRangeGrain);
  const bool returns_tail =
      usable < bucket.slot_size() && usable + kSmallestReturnedTail <= bucket.resident_bytes();
  if (!returns_tail && usable <= bucket.resident_bytes()) {
    bucket.size_units = grains_for(size);
    return;
  }
  // A live range stays with its heap.
  ThreadHeap& heap = *bucket.bin.load()->heap;
  const os::Hold hold(heap.lock_);
  if (returns_tail) {
    return_pages({bucket.base + usable, bucket.extent().end});
    heap.retention_.deactivate(bucket.resident_bytes() - usable);
    bucket.resident_grains = grains_for(size);
  }
  heap.set_range_size(bucket, size);
}

void ThreadHeap::free_and_refile(Bucket& bucket, size_t index) {
  const os::Hold hold(lock_);
  BitmapWord& word = bucket.own_words()[index / kSlotsPerWord];
  // Pairs with the loads of a remote thread that finds the bucket wholly free.
  word.store(word | Bucket::bit_of(index), std::memory_order_release);
  refile(bucket, true);
}

void ThreadHeap::refile_remotely(Bucket& bucket) {
  Bin* bin = bucket.bin;
  if (bin == nullptr) return;
  const os::Hold hold(bin->heap->lock_);
  // If it has moved, it was found wholly free after the caller's free.
  if (bucket.bin == bin) bin->heap->refile(bucket, false);
}

// While a slot is live the owner may be in a fast free, so only it may touch the countdown.
void ThreadHeap::refile(Bucket& bucket, bool is_owner) {
  const Bucket::State state = bucket.state;
  if (state != kFull && state != kPartial) {
    if (is_owner) bucket.countdown = kLongestCountdown;
    return;
  }
  Bin& bin = *bucket.bin;
  const size_t live = bucket.slot_count - bucket.count_free();
  if (live > 0 || bucket.is_starter()) {
    const bool is_full = live == bucket.slot_count;
    if (is_owner)
      bucket.countdown = static_cast<uint16_t>(is_full               ? 1
                                               : bucket.is_starter() ? kLongestCountdown
                                                                     : live);
    if (state == kPartial || is_full) return;
    bucket.state = kPartial;
    bin.partial.push_back(bucket);
    return;
  }

  if (state == kPartial) bin.partial.remove(bucket);
  // Relaxed: no slot is live, so no correct free can be under way.
  bucket.state.store(kHot, std::memory_order_relaxed);
  bin.hot.push_front(bucket);
  hot_.push_back(bucket);
  retention_.deactivate(bucket.resident_bytes());
  retention_.add_hot(bucket.resident_bytes());
  release_hot(retention_.excess());
}

void ThreadHeap::release_hot(size_t bytes) {
  while (bytes > 0 && !hot_.empty()) {
    std::array<Bucket*, 64> batch;
    size_t count = 0;
    while (bytes > 0 && !hot_.empty() && count < batch.size()) {
      Bucket& bucket = *hot_.front();
      hot_.remove(bucket);
      bucket.bin.load()->hot.remove(bucket);
      bucket.merge(nullptr);
      bucket.bin = nullptr;
      retention_.remove_hot(bucket.resident_bytes());
      bytes -= std::min(bytes, bucket.resident_bytes());
      batch[count++] = &bucket;
    }
    central::shelve({batch.data(), count});
  }
}

bool ThreadHeap::trim(bool give_up_cursors) {
  const os::Hold hold(lock_);
  const size_t hot_before = retention_.hot_bytes();
  bool has_returned = false;
  bins_.for_each([&](Bin& bin) {
    if (give_up_cursors && bin.current != nullptr && !bin.current->is_starter())
      give_up_cursor(bin);
    for (Bucket* bucket = bin.partial.front(); bucket != nullptr;) {
      Bucket& partial = *std::exchange(bucket, bin.partial.after(*bucket));
      refile(partial, false);
    }
    // No slot of a partial bucket can be handed out while we hold the lock.
    for (Bucket* bucket = bin.partial.front(); bucket != nullptr;
         bucket = bin.partial.after(*bucket)) {
      bucket->for_each_free_run([&](Extent run) {
        run = run.inner(os::page_size());
        has_returned |= !run.empty() && return_pages(run);
      });
    }
  });
  has_returned |= hot_before + retention_.hot_bytes() > 0;
  release_hot(SIZE_MAX);
  return has_returned;
}

void ThreadHeap::give_up_cursor(Bin& bin) {
  Bucket& bucket = *bin.current;
  leave_current(bin);
  bucket.state = kFull;
  refile(bucket, true);
}

// A bin that has gone quiet would keep its current bucket for ever. A few are checked whenever the
// heap grows, which is when their pages are worth having.
void ThreadHeap::sweep_currents() {
  for (int count = 0; count < 4 && !currents_.empty(); ++count) {
    Bucket& bucket = *currents_.front();
    currents_.rotate();
    if (bucket.is_wholly_free()) give_up_cursor(*bucket.bin);
  }
}

void ThreadHeap::end_period() {
  if (!lock_.try_lock()) return;
  release_hot(retention_.end_period());
  lock_.unlock();
}

size_t ThreadHeap::hot_bytes() {
  const os::Hold hold(lock_);
  return retention_.hot_bytes();
}

}  // namespace cling::heap
