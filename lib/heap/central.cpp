#include "heap/central.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "heap/block_map.h"
#include "heap/huge_pages.h"
#include "os/pages.h"
#include "os/processor.h"
#include "os/sealed.h"
#include "support/layout.h"
#include "support/meta_heap.h"
#include "support/moved.h"

namespace cling::heap::central {
namespace {

static_assert(Bucket::footprint(kSlotsPerWord) <= kStarterStride);

constinit os::Lock central_lock;

// The central lock guards all of these.
struct State {
  // What is left of the newest block of each size of starter run, and of a closed class's.
  std::array<std::array<Extent, 2>, kLargestRunShift - kSmallestRunShift + 1> uncarved{};
  // Descriptors for starter runs whose block could not be had, so that failing requests leak
  // nothing.
  std::span<std::byte> spare_descriptors;
  // Descriptors that stand for no bucket, by the words in a bitmap. They are otherwise zero.
  std::array<BucketList, kMostSlots / kSlotsPerWord + 1> unused;
  // Bit n is set if that list has any. A hint for those who do not hold the lock.
  Relaxed<uint32_t> unused_sizes = 0;

  AddressSpace address_space;
};
CLING_MOVED constinit Moved<State> state;

constinit std::atomic<size_t> largest = 0;

CLING_SEALED constinit Layout chosen_layout;

Extent place(const Plot& plot) {
  return chosen_layout.place != nullptr ? chosen_layout.place(plot) : place_plainly(plot);
}

Bucket* take_descriptor(size_t slots) {
  const size_t words = Bucket::words_for(slots);
  if ((state->unused_sizes >> words & 1) != 0) [[unlikely]] {
    const os::Hold hold(central_lock);
    if (Bucket* bucket = state->unused[words].front()) {
      state->unused[words].remove(*bucket);
      if (state->unused[words].empty()) state->unused_sizes = state->unused_sizes & ~(1U << words);
      return bucket;
    }
  }
  return static_cast<Bucket*>(meta_heap::allocate(Bucket::footprint(slots), os::kCacheLineSize));
}

// Under the lock.
void keep_descriptor(Bucket& bucket, size_t slots) {
  const size_t words = Bucket::words_for(slots);
  std::memset(static_cast<void*>(&bucket), 0, Bucket::footprint(slots));
  state->unused[words].push_back(bucket);
  state->unused_sizes = state->unused_sizes | 1U << words;
}

Extent make_starter_block(BinKey key, unsigned run_shift) {
  const size_t size = (kBlockSize >> run_shift) * kStarterStride;
  if (state->spare_descriptors.size() < size) {
    auto* memory = meta_heap::create_zeroed_array<std::byte>(size, os::kCacheLineSize);
    if (memory == nullptr) return {};
    state->spare_descriptors = {memory, size};
  }
  const Extent block = place({key, kBlockSize, kBlockSize, Density::kSparse, kBlockSize});
  if (!block.empty())
    block_map.assign_starters(block.begin, run_shift,
                              std::exchange(state->spare_descriptors, {}).data());
  return block;
}

bool are_all_shelved(Extent addresses) {
  for (uintptr_t at = addresses.begin; at < addresses.end;) {
    const Bucket* bucket = block_map.find(at);
    if (bucket == nullptr || bucket->state != Bucket::State::kShelved) return false;
    at += bucket->is_starter() ? size_t{1} << kSmallestRunShift : kBlockSize;
  }
  return true;
}

// The pages of a shelved bucket in which every other one is shelved too.
Extent idle_pages_of(const Bucket& bucket, size_t page_size) {
  Extent pages = bucket.extent().outer(page_size);
  if (!are_all_shelved(Extent::at(pages.begin, page_size))) pages.begin += page_size;
  if (!pages.empty() && !are_all_shelved({pages.end - page_size, pages.end}))
    pages.end -= page_size;
  return pages;
}

size_t idle_bytes_of(const Bucket& bucket) {
  return bucket.is_starter() ? idle_pages_of(bucket, std::min(os::page_size(), kBlockSize)).size()
                             : 0;
}

}  // namespace

Extent place_plainly(const Plot& plot) {
  const AddressSpace::Grant grant =
      state->address_space.take(plot.size, plot.alignment, plot.density);
  fetch_pages(grant.ahead);
  if (plot.density == Density::kDense && !grant.blocks.empty()) fetch_again_if_split(grant.blocks);
  return grant.blocks;
}

const Layout& layout() { return chosen_layout; }
void set_layout(const Layout& wanted) { chosen_layout = wanted; }

void forgo_huge_pages() { state->address_space.forgo_huge_pages(); }

Bucket* make_starter(BinKey key, size_t slot_size, unsigned run_shift) {
  const os::Hold hold(central_lock);
  const bool is_closed = key.size_class() == chosen_layout.closed_class;
  Extent& rest = state->uncarved[run_shift - kSmallestRunShift][is_closed ? 1 : 0];
  if (rest.empty() && (rest = make_starter_block(key, run_shift)).empty()) return nullptr;
  const Extent run = Extent::at(rest.begin, size_t{1} << run_shift);
  CLING_ASSERT(run.size() / slot_size <= kSlotsPerWord);
  rest.begin = run.end;
  Bucket* bucket = block_map.find(run.begin);
  bucket->describe(key, run, slot_size);
  bucket->state = Bucket::State::kFull;
  return bucket;
}

Bucket* make_bucket(BinKey key, size_t slot_size, size_t size, size_t alignment, Density density) {
  const size_t slots = slot_size == 0 ? 1 : size / slot_size;
  Bucket* bucket = take_descriptor(slots);
  if (bucket == nullptr) return nullptr;
  const Extent blocks = place({key, size, alignment, density, slots * slot_size});
  if (blocks.empty()) {
    const os::Hold hold(central_lock);
    keep_descriptor(*bucket, slots);
    return nullptr;
  }
  const size_t request = std::max(size, alignment);
  for (size_t seen = largest; seen < request;) largest.compare_exchange_weak(seen, request);
  bucket->describe(key, blocks, slot_size);
  block_map.assign(blocks, bucket);
  return bucket;
}

Extent take_addresses(size_t size, size_t alignment) {
  return state->address_space.take(size, alignment, Density::kSparse).blocks;
}

size_t shelve(Bucket& bucket) {
  const os::Hold hold(central_lock);
  bucket.state = Bucket::State::kShelved;
  const Extent pages = idle_pages_of(bucket, os::page_size());
  if (!pages.empty()) return_pages(pages);
  return idle_bytes_of(bucket);
}

size_t unshelve(Bucket& bucket) {
  const os::Hold hold(central_lock);
  const size_t bytes = idle_bytes_of(bucket);
  bucket.state = Bucket::State::kFull;
  return bytes;
}

void return_ahead() { state->address_space.return_ahead(); }

void dissolve(BucketList buckets) {
  const os::Hold hold(central_lock);
  while (Bucket* bucket = buckets.front()) {
    buckets.remove(*bucket);
    block_map.clear(bucket->extent());
    keep_descriptor(*bucket, bucket->slot_count);
  }
  state->address_space.unmap_unowned();
}

void for_each_address_holder(Callback<void(Extent)> visit) {
  visit(Extent::at(address_of(&state->address_space), sizeof state->address_space));
  visit(Extent::at(address_of(&state->uncarved), sizeof state->uncarved));
}

void for_each_extent(Callback<void(Extent)> visit) { state->address_space.for_each_extent(visit); }

void for_each_bucket(Callback<void(Bucket&)> visit) {
  constexpr size_t kSmallestRun = size_t{1} << kSmallestRunShift;
  for_each_extent([visit](Extent extent) {
    for (uintptr_t at = extent.begin; at < extent.end;) {
      Bucket* bucket = block_map.find(at);
      if (bucket == nullptr || !bucket->is_described()) {
        at = align_up(at + 1, kBlockSize);
      } else if (bucket->base != at) {
        at += kSmallestRun;
      } else {
        visit(*bucket);
        // Under recover_addresses it may have been dissolved meanwhile, and then ends at zero.
        at = align_up(std::max(bucket->extent().end, at + 1), kSmallestRun);
      }
    }
  });
}

size_t reserved_bytes() { return state->address_space.reserved_bytes(); }

size_t largest_request() { return largest; }

void publish() {
  cling::layout.block_map = &block_map;
  cling::layout.address_space = &state->address_space;
}

os::Lock& lock() { return central_lock; }

}  // namespace cling::heap::central
