// The address space and the meta-heap, used by many threads with no lock around them.

#include "heap/address_space.h"

#include <random>

#include "harness.h"
#include "support/meta_heap.h"
#include "support/options.h"

namespace cling::heap {
namespace {

using Extents = std::vector<Extent>;

// Sorted. Each thread has a generator of its own.
template <class Take>
Extents take_in_threads(size_t count, Take take) {
  std::vector<Extents> taken(8);
  {
    std::vector<std::jthread> takers;
    for (size_t index = 0; index < taken.size(); ++index) {
      takers.emplace_back([&, index] {
        std::mt19937 random(index);
        while (taken[index].size() < count) taken[index].push_back(take(random));
      });
    }
  }
  Extents all;
  for (const Extents& some : taken) all.insert(all.end(), some.begin(), some.end());
  std::erase_if(all, [](Extent extent) { return extent.empty(); });
  std::ranges::sort(all, {}, &Extent::begin);
  return all;
}

bool are_disjoint(const Extents& sorted) {
  const auto overlap = [](Extent first, Extent second) { return first.end > second.begin; };
  return std::ranges::adjacent_find(sorted, overlap) == sorted.end();
}

TEST(AddressSpace, ThreadsGetDisjointOpenBlocks) {
  AddressSpace space;
  const Extents grants = take_in_threads(5000, [&](std::mt19937& random) {
    const size_t size = random() % 1000 == 0 ? 8 * kMiB : kBlockSize * (1 + random() % 4);
    const size_t alignment = kBlockSize << random() % 3;
    const Density density = random() % 2 == 0 ? Density::kDense : Density::kSparse;
    const Extent blocks = space.take(size, alignment, density).blocks;
    EXPECT_EQ(blocks.size(), size);
    EXPECT_EQ(blocks.begin % alignment, 0U);
    return blocks;
  });
  EXPECT_TRUE(are_disjoint(grants));
  for (const Extent blocks : grants)
    ASSERT_TRUE(os::is_readable(blocks.begin) && os::is_readable(blocks.end - 1));
}

TEST(AddressSpace, ReturningWhatIsAheadSparesEveryGrant) {
  AddressSpace space;
  const Extents grants = take_in_threads(500, [&](std::mt19937& random) {
    const Extent blocks = space.take(kBlockSize, kBlockSize, Density::kDense).blocks;
    *pointer_to<char>(blocks.begin) = 1;
    if (random() % 2 == 0) space.return_ahead();
    return blocks;
  });
  EXPECT_TRUE(are_disjoint(grants));
  for (const Extent blocks : grants) ASSERT_EQ(*pointer_to<char>(blocks.begin), 1);

  AddressSpace other;
  const auto [blocks, ahead] = other.take(kBlockSize, kBlockSize, Density::kDense);
  std::memset(pointer_to(ahead.begin), 1, ahead.size());
  other.return_ahead();
  EXPECT_EQ(resident_pages(ahead), blocks.size() / os::page_size());
  EXPECT_EQ(other.take(kBlockSize, kBlockSize, Density::kDense).blocks.begin, blocks.end);
}

TEST(AddressSpace, NoTwoThreadsFetchTheSamePages) {
  AddressSpace space;
  const Extents fetched = take_in_threads(5000, [&](std::mt19937&) {
    return space.take(kBlockSize, kBlockSize, Density::kDense).ahead;
  });
  EXPECT_TRUE(are_disjoint(fetched));
  size_t total = 0;
  for (const Extent ahead : fetched) total += ahead.size();
  EXPECT_GE(total, kBlockSize * 8 * 5000);
}

// This would wait for ever otherwise.
TEST(AddressSpace, WhatIsOpenNeedsNoLock) {
  AddressSpace space;
  const Extent first = space.take(kBlockSize, kBlockSize, Density::kSparse).blocks;
  const os::Hold hold(meta_heap::lock());
  EXPECT_EQ(space.take(kBlockSize, kBlockSize, Density::kSparse).blocks.begin, first.end);
}

TEST(AddressSpace, RecoveryLeavesBlocksThatAwaitTheirBucket) {
  const bool before = std::exchange(options.recover_addresses, true);
  AddressSpace space;
  const Extent awaiting = space.take(kBlockSize, kBlockSize, Density::kSparse).blocks;
  const Extent dissolved = space.take(kBlockSize, kBlockSize, Density::kSparse).blocks;
  EXPECT_EQ(block_map.find(awaiting.begin), nullptr);
  block_map.clear(dissolved);
  space.unmap_unowned();
  EXPECT_TRUE(os::is_readable(awaiting.begin));
  EXPECT_FALSE(os::is_readable(dissolved.begin));
  options.recover_addresses = before;
}

// The root of the block map stands in for these addresses' leaf, and they meet all of its entries.
TEST(BlockMap, AddressesWithoutALeafLeadNowhere) {
  AddressSpace space;
  ASSERT_FALSE(space.take(kBlockSize, kBlockSize, Density::kSparse).blocks.empty());
  const os::Hold hold(meta_heap::lock());
  ASSERT_TRUE(block_map.cover(Extent::at(uintptr_t{5} << 30, kBlockSize), hold));
  for (uintptr_t block = uintptr_t{2} << 30; block < uintptr_t{3} << 30; block += kBlockSize)
    ASSERT_EQ(block_map.find(block), nullptr);
}

TEST(MetaHeap, ThreadsGetDisjointZeroedMemory) {
  EXPECT_TRUE(are_disjoint(take_in_threads(10000, [](std::mt19937& random) {
    const size_t size = random() % 5000 == 0 ? kMiB : 1 + random() % 200;
    auto* bytes = static_cast<char*>(meta_heap::allocate(size, 16));
    EXPECT_EQ(address_of(bytes) % 16, 0U);
    EXPECT_EQ(bytes[0] | bytes[size - 1], 0);
    bytes[0] = bytes[size - 1] = 1;
    return Extent::at(address_of(bytes), size);
  })));
}

}  // namespace
}  // namespace cling::heap
