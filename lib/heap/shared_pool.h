#pragma once

#include "heap/bucket_plan.h"
#include "heap/spares.h"

namespace cling::heap {

// The buckets of one site and size class that are in the commons. It hands out slots one at a time,
// and all frees into it are remote ones. Under the lock that guards its `spares`.
//
// A bucket may come from a thread that is asleep in the middle of a fast free, and will yet write
// to the bucket's own bitmap. Until that thread has been seen elsewhere the bucket is "lent": only
// the slots in its remote bitmap are handed out, and no other thread may hold it.
class SharedPool {
 public:
  SharedPool(BinKey key, Spares& spares) : key_(key), spares_(spares) {}

  // Null if it has no free slot and may not grow, or if memory is exhausted.
  void* take_slot(size_t slot_size, bool may_grow, unsigned skips);
  size_t buckets_made() const { return plan_.buckets_taken(); }

  // These find the bucket that a thread should borrow, or null.
  Bucket* best_starter() const { return starters_.front(); }
  Bucket* best_with_pages();
  Bucket* best_shelved() const { return shelf_.front(); }
  Bucket* hot_range(size_t size, size_t alignment) {
    return find_fit(stock_.idle, size, alignment);
  }
  Bucket* shelved_range(size_t size, size_t alignment) { return find_fit(shelf_, size, alignment); }
  // Whether a thread that finds none with pages should take single slots of lent buckets instead.
  bool refuses_to_grow(bool has_waited);

  // Takes a bucket off its list, as kFull.
  void withdraw(Bucket& bucket);
  // Puts a bucket that is on no list where it belongs. If it is kSwept or kShelved, it stays so.
  void file(Bucket& bucket);
  void refile(Bucket& bucket);

  void move_shelf_to(BucketList& buckets);
  // See validate.h.
  void validate() const;

  // For any thread.
  Attachments attachments;

 private:
  BucketList& list_of(const Bucket& bucket);
  void* take_from(Bucket& current, unsigned skips);
  Bucket* next_bucket(size_t slot_size, bool may_grow);

  const BinKey key_;
  Plan plan_;
  Spares& spares_;
  Bucket* current_ = nullptr;
  Stock stock_;
  // The shelved ones come last.
  BucketList starters_;
  // These were lent when they were filed, with and without a slot to give.
  BucketList lent_;
  BucketList waiting_;
  BucketList shelf_;
  uint32_t refusals_ = 0;
  uint16_t exceptions_ = 0;
};

}  // namespace cling::heap
