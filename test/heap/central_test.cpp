// What all threads share: the address space, the block map and new buckets.

#include "heap/central.h"

#include <sys/resource.h>

#include <fstream>
#include <random>
#include <set>

#include "harness.h"

namespace cling::heap {
namespace {

TEST(AddressSpace, GrantsAreAlignedOpenAndDisjoint) {
  AddressSpace space;
  std::mt19937 random(1);
  std::vector<Extent> grants;
  for (int count = 0; count < 200; ++count) {
    const bool is_dense = random() % 4 == 0;
    const size_t size = kBlockSize * (1 + random() % (is_dense ? 4 : 1U << random() % 11));
    const size_t alignment = is_dense ? kBlockSize : kBlockSize << random() % 10;
    const Extent blocks =
        space.take(size, alignment, is_dense ? Density::kDense : Density::kSparse).blocks;
    ASSERT_EQ(blocks.size(), size);
    ASSERT_EQ(blocks.begin % alignment, 0U);
    ASSERT_TRUE(os::is_readable(blocks.begin) && os::is_readable(blocks.end - 1));
    grants.push_back(blocks);
  }
  std::ranges::sort(grants, {}, &Extent::begin);
  for (size_t index = 1; index < grants.size(); ++index)
    ASSERT_LE(grants[index - 1].end, grants[index].begin);

  size_t listed = 0;
  space.for_each_extent([&](Extent open) {
    for (const Extent grant : grants) listed += open.begin <= grant.begin && grant.end <= open.end;
  });
  EXPECT_EQ(listed, grants.size());
}

// Lets the process map only so much more, for as long as this lives.
class AddressLimit {
 public:
  explicit AddressLimit(size_t room) {
    size_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    getrlimit(RLIMIT_AS, &before_);
    const rlimit limit{pages * os::page_size() + room, before_.rlim_max};
    setrlimit(RLIMIT_AS, &limit);
  }
  ~AddressLimit() { setrlimit(RLIMIT_AS, &before_); }

 private:
  rlimit before_{};
};

size_t take_within(size_t room, AddressSpace& space, size_t size, Density density) {
  const AddressLimit limit(room);
  return space.take(size, kBlockSize, density).blocks.size();
}

TEST(AddressSpace, RefusalLosesNothing) {
  AddressSpace space;
  EXPECT_EQ(take_within(kMiB, space, 64 * kMiB, Density::kSparse), 0U);
  EXPECT_EQ(space.reserved_bytes(), 0U);
  EXPECT_EQ(space.take(64 * kMiB, kBlockSize, Density::kSparse).blocks.size(), 64 * kMiB);
}

TEST(AddressSpace, WhatFitsUnderALimitIsGranted) {
  // The room to spare is for a leaf of the block map.
  constexpr size_t kSpare = 4 * kMiB;
  for (const Density density : {Density::kSparse, Density::kDense}) {
    for (size_t size = kBlockSize; size <= 64 * kMiB; size = align_up(size * 3 / 2, kBlockSize)) {
      AddressSpace space;
      // A large heap would rather reserve much at a time.
      ASSERT_FALSE(space.take(256 * kMiB, kBlockSize, Density::kSparse).blocks.empty());
      ASSERT_EQ(take_within(size + kSpare, space, size, density), size);
      space.for_each_extent([](Extent extent) { os::cancel_reservation(extent); });
    }
  }
}

Bucket* new_bucket(BinKey key, size_t size) {
  Bucket* bucket =
      central::make_bucket(key, key.size_class().size(), size, kBlockSize, Density::kSparse);
  commons::receive(*bucket, nullptr);
  return bucket;
}

TEST(BlockMap, EveryAddressOfABucketLeadsToIt) {
  std::vector<Bucket*> buckets{new_bucket(new_key(64), kBlockSize),
                               new_bucket(new_key(1024), 9 * kBlockSize)};
  for (unsigned shift = central::kSmallestRunShift; shift <= central::kLargestRunShift; ++shift)
    for (int count = 0; count < 150; ++count)
      buckets.push_back(central::make_starter(new_key(32), 32, shift));
  EXPECT_EQ(std::set(buckets.begin(), buckets.end()).size(), buckets.size());
  for (Bucket* bucket : buckets)
    for (uintptr_t at = bucket->base; at < bucket->extent().end; at += kMinimumAlignment)
      ASSERT_EQ(block_map.find(at), bucket);
}

TEST(BlockMap, OtherAddressesLeadNowhere) {
  const int local = 0;
  for (const uintptr_t address :
       {uintptr_t{0}, address_of(&local), address_of(&block_map), UINTPTR_MAX})
    EXPECT_EQ(block_map.find(address), nullptr);
}

TEST(Central, WalkMeetsEveryBucketOnce) {
  const BinKey key = new_key(80);
  std::multiset<const Bucket*> made{new_bucket(key, kBlockSize), new_bucket(key, 5 * kBlockSize)};
  for (unsigned shift = central::kSmallestRunShift; shift <= central::kLargestRunShift; ++shift)
    for (int count = 0; count < 3; ++count) made.insert(central::make_starter(key, 80, shift));
  std::multiset<const Bucket*> met;
  const os::Hold hold(central::lock());
  central::for_each_bucket([&](const Bucket& bucket) {
    if (bucket.key == key) met.insert(&bucket);
  });
  EXPECT_EQ(met, made);
}

}  // namespace
}  // namespace cling::heap
