// The buckets that no thread holds, by site and size class. A thread borrows from here before it
// makes a bucket, and takes single slots from here where it has no bin. The pools are spread over
// many locks, and each function takes the one that it needs.
#pragma once

#include "heap/spares.h"
#include "os/lock.h"

namespace cling::heap::commons {

// A range that is this many classes too large still serves.
inline constexpr int kLargerRangeClasses = 4;

struct SharedSlot {
  // Null if memory is exhausted. It may be of a larger class.
  void* object = nullptr;
  bool has_waited = false;
};
// It passes over `skips` free slots if it can.
SharedSlot take_slot(BinKey key, size_t slot_size, unsigned skips = 0);

// For any thread, with no lock held. Null if memory is exhausted.
Attachments* attachments_of(BinKey key);

// For the rest of this group, the caller holds the lock of the heap concerned.

struct Loan {
  // The borrower is now its holder, and it is on no list. Null if there is none to lend.
  Bucket* bucket = nullptr;
  // There are free slots, but they can only be had one at a time.
  bool must_share = false;
  bool has_waited = false;
};
Loan lend(BinKey key, bool wants_starter, ThreadHeap& borrower);
Loan lend_range(BinKey key, size_t size, size_t alignment, ThreadHeap& borrower);

// Readies a pool to receive buckets, so that freeing needs no memory. False if there is none.
[[nodiscard]] bool open_pool(BinKey key);
bool has_pool(BinKey key);
// Takes a bucket that is on no list, for a pool that is open. `lender` is its holder, if that may
// be in a fast free.
void receive(Bucket& bucket, const ThreadHeap* lender);

// Puts a bucket where its free slots say that it belongs. False if a thread holds it.
[[nodiscard]] bool try_refile(Bucket& bucket);

void reclaim(Goal& goal);

// For recover_addresses: takes every bucket off the shelves. Each is then received again, or
// dissolved once it is proved that nothing points into it.
BucketList empty_shelves();

// They come after the lock of any heap, and before the central one.
void for_each_lock(Callback<void(os::Lock&)> visit);
// Under all of them. See validate.h.
void validate();

}  // namespace cling::heap::commons
