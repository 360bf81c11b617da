// Where new buckets come from, and the pages that starter runs share. Each function takes the
// central lock itself if it needs it; making a bucket of whole blocks does not.
#pragma once

#include <optional>

#include "heap/address_space.h"
#include "heap/bucket.h"
#include "os/lock.h"

namespace cling::heap::central {

// Starter runs have 2^shift bytes.
inline constexpr unsigned kSmallestRunShift = 8;
inline constexpr unsigned kLargestRunShift = 11;

// The addresses that a new bucket needs, or a new block of starter runs.
struct Plot {
  BinKey key;
  size_t size;
  size_t alignment;
  Density density;
  // As far as its slots reach.
  size_t used;
};
// The next addresses, with their pages if they are dense. Empty if there are none.
Extent place_plainly(const Plot& plot);

// How a stronger mode has buckets laid out.
struct Layout {
  // It may run under any heap lock.
  Extent (*place)(const Plot& plot) = nullptr;
  // The starter runs of this class share no block with others.
  std::optional<SizeClass> closed_class;
  // For slots.
  size_t largest_bucket = kLargestObject;
  // In the commons, a class with no pool of its own uses the coarse one while that has this few
  // buckets, or has room.
  size_t coarse_buckets = 2;
};
const Layout& layout();
// Call these before the first bucket is made.
void set_layout(const Layout& wanted);
// For a mode that would split each huge page of dense buckets soon.
void forgo_huge_pages();

// A new bucket is on no list, and its maker says who holds it.
// These give null when addresses or the meta-heap are exhausted.
Bucket* make_starter(BinKey key, size_t slot_size, unsigned run_shift);
// `slot_size` is 0 for a range.
Bucket* make_bucket(BinKey key, size_t slot_size, size_t size, size_t alignment, Density density);

// Whole blocks that no bucket will have. Empty if there are none.
Extent take_addresses(size_t size, size_t alignment);

// Changes the state of a wholly free bucket that shares pages to kShelved, and back to kFull. A
// page goes back to the kernel when all of its buckets are shelved. For a starter run, both give
// the bytes that the heap loses or gains; any other bucket counts its own.
size_t shelve(Bucket& bucket);
size_t unshelve(Bucket& bucket);

// See AddressSpace.
void return_ahead();

// For recover_addresses: their sites lose these buckets, and the kernel gets the addresses back.
void dissolve(BucketList buckets);

// The globals that hold heap addresses, which a scan must not take for the program's pointers.
void for_each_address_holder(Callback<void(Extent)> visit);

// The heap's open addresses. Takes no lock.
void for_each_extent(Callback<void(Extent)> visit);
// Every bucket, in address order within each extent. Takes no lock.
void for_each_bucket(Callback<void(Bucket&)> visit);
size_t reserved_bytes();
// The largest size or alignment that a bucket was ever made for. Takes no lock.
size_t largest_request();

// See support/layout.h.
void publish();

// It comes after the locks of the heaps and the commons, and before the meta-heap's.
os::Lock& lock();

}  // namespace cling::heap::central
