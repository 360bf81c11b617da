// What all threads share: new buckets, and the shelves where buckets without pages wait for their
// site to need them again. Each function takes the central lock itself.
#pragma once

#include <span>

#include "heap/address_space.h"
#include "heap/bucket.h"
#include "os/lock.h"

namespace cling::heap::central {

// Starter runs have 2^shift bytes.
inline constexpr unsigned kSmallestRunShift = 8;
inline constexpr unsigned kLargestRunShift = 11;

// How a stronger mode leaves unused blocks before new buckets. Both may run under any heap lock.
struct Gaps {
  // The size of the gap before a bucket of this size: a multiple of the block size, or zero.
  size_t (*plan)(size_t size);
  void (*guard)(Extent gap);
};
// Call it before the first bucket is made.
void leave_gaps(Gaps gaps);

// These give null when addresses or the meta-heap are exhausted.
Bucket* make_starter(BinKey key, size_t slot_size, unsigned run_shift);
// `slot_size` is 0 for a range.
Bucket* make_bucket(BinKey key, size_t slot_size, size_t size, size_t alignment, Density density);

// The first bucket on `list` that has at least `size` bytes and this alignment, or null. Nearly
// always it is the one at the front.
Bucket* find_fit(const BucketList& list, size_t size, size_t alignment);

// A shelved bucket that fits, or null.
Bucket* unshelve(BinKey key, size_t size, size_t alignment);
// Discards the pages of wholly free buckets that no heap refers to any more, and shelves them.
void shelve(std::span<Bucket*> buckets);

// For recover_addresses: takes every bucket off the shelves. Each is then shelved again, or
// dissolved once it is proved that nothing points into it.
BucketList empty_shelves();
// Their sites lose these buckets, and the kernel gets the addresses back.
void dissolve(BucketList buckets);

// The globals that hold heap addresses, which a scan must not take for the program's pointers.
void for_each_address_holder(Callback<void(Extent)> visit);

// The heap's open addresses. Takes no lock.
void for_each_extent(Callback<void(Extent)> visit);
// Every bucket, in address order within each extent. The caller holds the central lock.
void for_each_bucket(Callback<void(Bucket&)> visit);
size_t reserved_bytes();
// The largest size or alignment that a bucket was ever made for. Takes no lock.
size_t largest_request();

// It comes after the lock of any heap, and before the meta-heap's.
os::Lock& lock();

}  // namespace cling::heap::central
