// Objects that the program has freed and the pool heap still counts as live, so that their
// addresses stay out of use until a scan finds no pointer to them.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "heap/census.h"
#include "heap/heap.h"
#include "os/threads.h"
#include "scan/live_memory.h"
#include "scan/target.h"

namespace cling::scan {

// A bucket's share of the set, attached to it. Its tail is two bitmaps.
class RetiredSlots {
 public:
  static constexpr AttachmentKind kKind = AttachmentKind::kRetiredSlots;

  // Null until RetiredSet::attach().
  static RetiredSlots* of(const heap::Bucket& bucket) {
    return bucket.attachments.find<RetiredSlots>();
  }

  explicit RetiredSlots(heap::Bucket& bucket) : bucket(bucket) {}

  // Any thread may ask these.
  uint64_t retired_in_word(size_t word) const { return retired()[word]; }
  bool contains(size_t index) const {
    return (retired_in_word(index / heap::kSlotsPerWord) & heap::Bucket::bit_of(index)) != 0;
  }
  bool is_wholly_retired() const;

  // The rest is for a sweep. Condemned slots were retired when the scan began, and are not marked.
  uint64_t condemned_in_word(size_t word) const { return condemned()[word]; }
  bool is_condemned(size_t index) const {
    return (condemned_in_word(index / heap::kSlotsPerWord) & heap::Bucket::bit_of(index)) != 0;
  }
  bool is_wholly_condemned() const;
  // Whether the scan found a pointer to some slot.
  bool is_pinned() const { return is_pinned_; }
  void spare(size_t index) {
    Relaxed<uint64_t>& word = condemned()[index / heap::kSlotsPerWord];
    word = word & ~heap::Bucket::bit_of(index);
  }
  void spare_all();

  heap::Bucket& bucket;

 private:
  friend class RetiredSet;

  heap::BitmapWord* retired() const { return tail_of<heap::BitmapWord>(*this); }
  Relaxed<uint64_t>* condemned() const {
    return tail_of<Relaxed<uint64_t>>(*this) + bucket.word_count();
  }

  // Written by whoever sets `is_listed_`.
  RetiredSlots* next_listed_ = nullptr;
  // These three, and the condemned bitmap, are guarded by scan::lock(). The threads that share the
  // marking act for its holder.
  RetiredSlots* next_condemned_ = nullptr;
  uint16_t condemned_count_ = 0;
  Relaxed<bool> is_pinned_ = false;
  std::atomic<bool> is_listed_ = false;
};

// A process has at most one, because a bucket has one RetiredSlots. A mode derives from it.
class RetiredSet {
 public:
  using Swept = Target::Swept;

  constexpr explicit RetiredSet(Leftovers leftovers) : leftovers_(leftovers) {}

  // These are for any thread.

  // Null if the meta-heap is exhausted.
  static RetiredSlots* attach(heap::Bucket& bucket) {
    RetiredSlots* slots = RetiredSlots::of(bucket);
    return slots != nullptr ? slots : attach_new(bucket);
  }

  static bool contains(heap::Slot slot) {
    const RetiredSlots* slots = RetiredSlots::of(*slot.bucket);
    return slots != nullptr && slots->contains(slot.index);
  }

  // Retires a slot that is live in the heap. False if it was retired already.
  [[nodiscard]] bool add(RetiredSlots& slots, size_t index) {
    heap::BitmapWord& word = slots.retired()[index / heap::kSlotsPerWord];
    const uint64_t bit = heap::Bucket::bit_of(index);
    // An atomic operation would wait for the stores that wiped the object. Relaxed: there is no
    // other thread.
    if (os::is_single_threaded()) {
      const uint64_t before = word.load(std::memory_order_relaxed);
      if ((before & bit) != 0) return false;
      word.store(before | bit, std::memory_order_relaxed);
    } else if ((word.fetch_or(bit) & bit) != 0) {
      return false;
    }
    if (!slots.is_listed_) list(slots);
    return true;
  }

  // Counts the retired slots of a bucket as free.
  static void correct(const heap::Bucket& bucket, heap::Census& census);

  // The rest needs scan::lock(). collect() makes a full scan of it. To look only in some places,
  // call condemn_all(), then mark() for each word there, then sweep().

  // Visits each bucket that has, or lately had, a retired slot. Not during a scan.
  void for_each_bucket(Callback<void(RetiredSlots&)> visit) const;
  void condemn_all();
  // Between condemn_all() and sweep().
  void for_each_condemned_bucket(Callback<void(RetiredSlots&)> visit) const;

  // The steps of a Target. A mode adds sweep(complete).
  static constexpr bool kIsConcurrent = true;
  bool has_more() const { return has_more_; }
  bool condemn(Filter& filter);
  static void mark(uintptr_t address);
  void for_each_live_part(Extent pages, Callback<void(Extent)> visit) const;

  // How many buckets the last scan had to look at.
  size_t condemned_buckets() const { return condemned_buckets_; }
  // How much of what it condemned lay among other slots, and so was read.
  size_t scattered_bytes() const { return scattered_bytes_; }

 protected:
  ~RetiredSet() = default;

  // `sweep_bucket` may spare some slots, and then gives what release_condemned() does. If the marks
  // are not `complete`, none is condemned any more. After condemn(), it takes one step.
  Swept sweep(bool complete, Callback<size_t(RetiredSlots&)> sweep_bucket);
  // Returns the condemned slots to their pool, and gives their count.
  static size_t release_condemned(RetiredSlots& slots);

 private:
  static RetiredSlots* attach_new(heap::Bucket& bucket);
  void list(RetiredSlots& slots);
  RetiredSlots* condemn_next();

  const Leftovers leftovers_;
  // Every bucket with a retired slot is on one of these lists at least. All that follows the first
  // is under the lock.
  std::atomic<RetiredSlots*> listed_ = nullptr;
  RetiredSlots* to_condemn_ = nullptr;
  RetiredSlots* condemned_ = nullptr;
  size_t condemned_buckets_ = 0;
  size_t scattered_bytes_ = 0;
  size_t buckets_per_step_ = 0;
  bool has_more_ = false;
};

}  // namespace cling::scan
