// The buckets that one thread owns.
#pragma once

#include <cstddef>

#include "heap/bin_table.h"
#include "heap/bucket.h"
#include "heap/retention.h"
#include "heap/route_cache.h"
#include "os/lock.h"
#include "os/processor.h"

namespace cling::heap {

// The owner takes and frees slots with no lock. Whatever moves a bucket between lists holds the
// heap's lock, so another thread can take back buckets that it has emptied while the owner sleeps.
class alignas(os::kCacheLineSize) ThreadHeap {
 public:
  // What a range holds when it is handed out.
  enum class Contents : uint8_t { kZero, kDiscarded, kDirty };
  struct Range {
    Bucket* bucket;
    Contents contents;
  };

  // For the owner. Null results mean that memory is exhausted.

  [[gnu::always_inline]] Bin& find_bin(BinKey key) const { return bins_.find(key); }
  Bin* find_or_add_bin(BinKey key, size_t slot_size);
  // Gives the bin's cursor a free slot.
  [[nodiscard]] bool refill(Bin& bin);
  // A range for `size` bytes, with room to grow to `capacity`.
  Range take_range(Site site, size_t size, size_t capacity, size_t alignment);
  // Frees a live slot when the bucket's countdown has run out.
  void free_and_refile(Bucket& bucket, size_t index);

  // For any thread.

  // Puts a bucket where its free slots say that it belongs, in whichever heap has it.
  static void refile_remotely(Bucket& bucket);
  // Lets a live range use `size` bytes, which it has room for.
  static void resize_range(Bucket& bucket, size_t size);
  // Gives back every page that it can. Cursors are given up too by the owner, or if there is none.
  // True if any bucket had pages.
  bool trim(bool give_up_cursors);
  // Gives back the hot buckets that have not been needed since the last call, unless it is busy.
  void end_period();
  size_t hot_bytes();

  // Under the lock. See validate.h.
  void validate() const;

  os::Lock& lock() { return lock_; }

  // The owner's; it moves to a larger table under the lock. See route_cache.h.
  RouteView routes;
  size_t route_misses = 0;

  // A stronger mode's own state for this heap. For the owner.
  void* attachment = nullptr;

 private:
  // These need the lock.
  Bin* add_bin(BinKey key, size_t slot_size);
  Bucket* next_bucket(Bin& bin);
  Bucket* take_hot(Bin& bin, size_t size, size_t alignment);
  void adopt(Bin& bin, Bucket& bucket);
  void grow_by(size_t bytes);
  void set_range_size(Bucket& bucket, size_t size);
  void leave_current(Bin& bin);
  void give_up_cursor(Bin& bin);
  void sweep_currents();
  void refile(Bucket& bucket, bool is_owner);
  void release_hot(size_t bytes);

  BinTable bins_;

  // Other threads write from here on, so it has cache lines of its own.
  alignas(os::kCacheLineSize) os::Lock lock_;
  Retention retention_;
  // Oldest first.
  BucketQueue hot_;
  // The current buckets that have pages of their own.
  BucketQueue currents_;
};

}  // namespace cling::heap
