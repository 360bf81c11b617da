// The buckets that one thread holds.
#pragma once

#include <cstddef>

#include "heap/bin_table.h"
#include "heap/borrower.h"
#include "heap/bucket.h"
#include "heap/route_cache.h"
#include "os/lock.h"
#include "os/processor.h"

namespace cling::heap {

// The owner takes and frees slots with no lock. Whatever moves a bucket between lists holds the
// heap's lock, so another thread can take its spares while the owner sleeps.
class alignas(os::kCacheLineSize) ThreadHeap {
 public:
  // So many heaps keep the partial buckets that their own frees make, whatever their budget. Frees
  // into those stay fast, and a few threads cannot multiply the memory.
  static constexpr size_t kFavouredHeaps = 4;

  // What a range holds when it is handed out.
  enum class Contents : uint8_t { kZero, kDiscarded, kDirty };
  struct Range {
    Bucket* bucket;
    Contents contents;
  };

  // Heaps are numbered in the order in which they are made.
  constexpr explicit ThreadHeap(size_t number)
      : borrower_(number == 0), number_(number), spares_(number == 0) {}

  // The watcher hears of each bin that is about to be given up, with no lock held. Call it before
  // the first allocation.
  static void set_bin_watcher(void (*watcher)(Bin&));

  // For the owner, with no lock held. Null results mean that memory is exhausted.

  [[gnu::always_inline]] Bin& find_bin(BinKey key) const { return bins_.find(key); }
  // Gives the bin's cursor a free slot, unless the commons must serve it.
  [[nodiscard]] bool refill(Bin& bin);
  // From its bin or from the commons. Bins may come and go.
  void* take_slot(BinKey key, size_t slot_size);
  // The two halves of that. There is no bin unless the thread has it, or need not earn it. The
  // commons pass over `skips` free slots if they can.
  Bin* bin_for(BinKey key, size_t slot_size);
  void* take_shared_slot(BinKey key, size_t slot_size, unsigned skips);
  // A range for `size` bytes, with room to grow to `capacity`.
  Range take_range(Site site, size_t size, size_t capacity, size_t alignment);
  // Frees a slot that was live and in this heap, when the bucket's countdown has run out.
  void free_and_refile(Bucket& bucket, size_t index);
  // For a bucket that is no longer shared, and may have left this heap.
  void reopen_fast_path(Bucket& bucket);
  Borrower& borrower() { return borrower_; }

  // For any thread.

  // Puts a bucket where its free slots say that it belongs, whoever holds it.
  static void refile_anywhere(Bucket& bucket);
  void reclaim(Goal& goal);
  // Gives the reserve back what its spares no longer need.
  void settle();
  // Makes spares of all that may have free pages. Cursors go too if no other thread owns it.
  void prepare_trim();
  // By a thread that takes the heap or leaves it, or for one that is dead.
  void set_has_thread(bool has_thread);
  // While it has no thread: gives its bins to the commons.
  void give_up_bins();

  // It changes only while the owner is not in a fast path. Pairs with the store in pass().
  uint8_t passes() const { return passes_.load(std::memory_order_acquire); }

  // Under the lock. See validate.h.
  void validate() const;

  os::Lock& lock() { return lock_; }

  // The owner's; it moves to a larger table under the lock. See route_cache.h.
  RouteView routes;
  size_t route_misses = 0;

  Attachments attachments;

 private:
  // In thread_heap_bins.cpp: which bins it has. There is no new one unless the budget covers it.
  Bin* find_or_add_bin(BinKey key, size_t slot_size);
  void note_shared(BinKey key, size_t slot_size, bool has_waited);
  void review_bins(bool keeps_used);
  // This and the rest need the lock.
  bool give_up_bin(Bin& bin);

  // In thread_heap.cpp: where its buckets come from.
  bool renew_cursor(Bin& bin);
  bool move_cursor(Bin& bin);
  Bucket* take_spare(Bin& bin);
  Bucket* borrow_or_make(Bin& bin);
  Bucket* take_hot_range(BinKey key, size_t size, size_t alignment);
  void note_loan(bool has_waited);
  Bucket& leave_current(Bin& bin);
  void sweep_currents(size_t taken_bytes);

  // In thread_heap_spares.cpp: where they go.
  void refile(Bucket& bucket);
  void withdraw(Bin& bin, Bucket& bucket);
  bool keeps(const Bin& bin, const Bucket& bucket);
  void hand_over(Bucket& bucket);

  bool is_mine() const;
  bool may_be_in_fast_path() const { return has_thread_ && !is_mine(); }
  Bucket* hold_new(Bucket* bucket);
  // Pairs with passes(), whose caller then sees the store that ended any fast free.
  void pass() { passes_.store(static_cast<uint8_t>(passes() + 1), std::memory_order_release); }

  BinTable bins_;
  Borrower borrower_;
  const size_t number_;

  // Other threads write from here on, so it has cache lines of its own.
  alignas(os::kCacheLineSize) os::Lock lock_;
  std::atomic<uint8_t> passes_ = 0;
  bool has_thread_ = false;
  Contention contention_;
  Budget spare_budget_{Budget::kSpares};
  // Starter runs are in neither of these.
  Spares spares_;
  BucketQueue currents_;
};

}  // namespace cling::heap
