#include "heap/central.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "heap/block_map.h"
#include "heap/huge_pages.h"
#include "os/processor.h"
#include "support/meta_heap.h"
#include "support/published_table.h"

namespace cling::heap::central {
namespace {

static_assert(Bucket::footprint((size_t{1} << kLargestRunShift) / kMinimumAlignment) <=
              kStarterStride);

// A shelf is made with its first bucket, so that freeing never needs memory.
struct Shelf {
  std::atomic<uint64_t> key;
  BucketList buckets;

  bool is_set() const { return key != 0; }
  void copy_from(const Shelf& other) { buckets = other.buckets; }
};

// The central lock guards all of these.
constinit os::Lock central_lock;
constinit AddressSpace address_space;
constinit PublishedTable<Shelf> shelves;
// What is left of the newest block of each size of starter run.
constinit std::array<Extent, kLargestRunShift - kSmallestRunShift + 1> uncarved{};
// A descriptor whose blocks could not be had, so that failing requests leak nothing.
constinit std::span<std::byte> spare_descriptor;
// The descriptors of dissolved buckets, by the words in a bitmap. They are otherwise zero.
constinit std::array<BucketList, kMostSlots / kSlotsPerWord + 1> dissolved;
constinit Relaxed<size_t> largest = 0;

// Written once, at start-up.
constinit Gaps gaps{[](size_t) { return size_t{0}; }, nullptr};

void guard_gap(Extent gap) {
  if (!gap.empty()) gaps.guard(gap);
}

// Splits off and returns the first `size` bytes.
Extent take_front(Extent& extent, size_t size) {
  extent.begin += size;
  return Extent::at(extent.begin - size, size);
}

std::byte* make_descriptor(size_t size) {
  const size_t words = (size - sizeof(Bucket)) / (2 * sizeof(BitmapWord));
  if (words >= dissolved.size() || dissolved[words].empty())
    return meta_heap::create_zeroed_array<std::byte>(size, os::kCacheLineSize);
  Bucket* bucket = dissolved[words].front();
  dissolved[words].remove(*bucket);
  return reinterpret_cast<std::byte*>(bucket);
}

void* reserve_descriptor(size_t size) {
  if (spare_descriptor.size() < size) {
    std::byte* memory = make_descriptor(size);
    if (memory == nullptr) return nullptr;
    spare_descriptor = {memory, size};
  }
  return spare_descriptor.data();
}

bool add_starter_block(unsigned run_shift) {
  void* descriptors = reserve_descriptor((kBlockSize >> run_shift) * kStarterStride);
  if (descriptors == nullptr) return false;
  const size_t gap_size = gaps.plan(kBlockSize);
  Extent block = address_space.take(gap_size + kBlockSize, kBlockSize, Density::kSparse).blocks;
  if (block.empty()) return false;
  guard_gap(take_front(block, gap_size));
  spare_descriptor = {};
  block_map.assign_starters(block.begin, run_shift, descriptors);
  uncarved[run_shift - kSmallestRunShift] = block;
  return true;
}

void discard(std::span<Bucket* const> sorted) {
  Extent run;
  for (const Bucket* bucket : sorted) {
    const Extent extent = bucket->extent();
    if (extent.begin != run.end) return_pages(std::exchange(run, extent));
    run.end = extent.end;
  }
  return_pages(run);
}

}  // namespace

void leave_gaps(Gaps wanted) { gaps = wanted; }

Bucket* make_starter(BinKey key, size_t slot_size, unsigned run_shift) {
  const os::Hold hold(central_lock);
  Extent& rest = uncarved[run_shift - kSmallestRunShift];
  if (rest.empty() && !add_starter_block(run_shift)) return nullptr;
  const Extent run = Extent::at(rest.begin, size_t{1} << run_shift);
  rest.begin = run.end;
  Bucket* bucket = block_map.find(run.begin);
  bucket->describe(key, run, slot_size);
  return bucket;
}

Bucket* make_bucket(BinKey key, size_t slot_size, size_t size, size_t alignment, Density density) {
  Bucket* bucket = nullptr;
  AddressSpace::Grant grant;
  const size_t gap_size = alignment > kBlockSize ? 0 : gaps.plan(size);
  Extent gap;
  {
    const os::Hold hold(central_lock);
    if (shelves.find_or_add(key.bits()) == nullptr) return nullptr;
    bucket = static_cast<Bucket*>(
        reserve_descriptor(Bucket::footprint(slot_size == 0 ? 1 : size / slot_size)));
    if (bucket == nullptr) return nullptr;
    grant = address_space.take(gap_size + size, alignment, density);
    if (grant.blocks.empty()) return nullptr;
    largest = std::max({largest.get(), size, alignment});
    gap = take_front(grant.blocks, gap_size);
    spare_descriptor = {};
    bucket->describe(key, grant.blocks, slot_size);
    block_map.assign(grant.blocks, bucket);
  }
  fetch_pages(grant.ahead);
  // Only now, because fetching stops at a guard.
  guard_gap(gap);
  return bucket;
}

Bucket* find_fit(const BucketList& list, size_t size, size_t alignment) {
  Bucket* bucket = list.front();
  while (bucket != nullptr &&
         (bucket->extent().size() < size || align_down(bucket->base, alignment) != bucket->base))
    bucket = list.after(*bucket);
  return bucket;
}

Bucket* unshelve(BinKey key, size_t size, size_t alignment) {
  const os::Hold hold(central_lock);
  Shelf* shelf = shelves.find(key.bits());
  Bucket* bucket = shelf == nullptr ? nullptr : find_fit(shelf->buckets, size, alignment);
  if (bucket != nullptr) shelf->buckets.remove(*bucket);
  return bucket;
}

void shelve(std::span<Bucket*> buckets) {
  std::ranges::sort(buckets, {}, &Bucket::base);
  discard(buckets);
  const os::Hold hold(central_lock);
  for (Bucket* bucket : buckets) {
    CLING_ASSERT(bucket->is_wholly_free() && !bucket->is_starter());
    bucket->resident_grains = 0;
    bucket->state = Bucket::State::kShelved;
    shelves.find(bucket->key.bits())->buckets.push_back(*bucket);
  }
}

BucketList empty_shelves() {
  const os::Hold hold(central_lock);
  BucketList all;
  for (Shelf& shelf : shelves.entries()) {
    while (Bucket* bucket = shelf.buckets.front()) {
      shelf.buckets.remove(*bucket);
      all.push_back(*bucket);
    }
  }
  return all;
}

void dissolve(BucketList buckets) {
  const os::Hold hold(central_lock);
  while (Bucket* bucket = buckets.front()) {
    buckets.remove(*bucket);
    block_map.clear(bucket->extent());
    const size_t words = bucket->word_count();
    std::memset(static_cast<void*>(bucket), 0, Bucket::footprint(bucket->slot_count));
    dissolved[words].push_back(*bucket);
  }
  address_space.unmap_unowned();
}

void for_each_address_holder(Callback<void(Extent)> visit) {
  visit(Extent::at(address_of(&address_space), sizeof address_space));
  visit(Extent::at(address_of(&uncarved), sizeof uncarved));
}

void for_each_extent(Callback<void(Extent)> visit) { address_space.for_each_extent(visit); }

void for_each_bucket(Callback<void(Bucket&)> visit) {
  constexpr size_t kSmallestRun = size_t{1} << kSmallestRunShift;
  for_each_extent([visit](Extent extent) {
    for (uintptr_t at = extent.begin; at < extent.end;) {
      Bucket* bucket = block_map.find(at);
      if (bucket == nullptr || bucket->slot_count == 0) {
        at = align_up(at + 1, kBlockSize);
      } else if (bucket->base != at) {
        at += kSmallestRun;
      } else {
        visit(*bucket);
        at = align_up(bucket->extent().end, kSmallestRun);
      }
    }
  });
}

size_t reserved_bytes() {
  const os::Hold hold(central_lock);
  return address_space.reserved_bytes();
}

size_t largest_request() { return largest; }

os::Lock& lock() { return central_lock; }

}  // namespace cling::heap::central
