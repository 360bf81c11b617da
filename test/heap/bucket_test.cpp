// Size classes, and the buckets and bins that hold their slots.

#include "heap/bucket.h"

#include <random>
#include <set>

#include "harness.h"
#include "heap/bin_table.h"
#include "support/meta_heap.h"

namespace cling::heap {
namespace {

struct Counts {
  static constexpr AttachmentKind kKind = AttachmentKind::kSlotRecords;
  int first = 0;
};

struct alignas(64) Marks {
  static constexpr AttachmentKind kKind = AttachmentKind::kRetiredSlots;
  int first = 0;
};

struct Absent {
  static constexpr AttachmentKind kKind = AttachmentKind::kRevocation;
};

Attachments& attachments_of_new_bucket() {
  return block_map.find(address_of(allocate({.site = new_site(), .size = 64})))->attachments;
}

TEST(Attachments, TwoOwnersShareABucketAndSeeOnlyTheirOwn) {
  constexpr size_t kTail = 100;
  Attachments& attachments = attachments_of_new_bucket();
  EXPECT_EQ(attachments.find<Counts>(), nullptr);
  const Counts* counts = attachments.add<Counts>(kTail, Counts{1});
  EXPECT_EQ(attachments.find<Marks>(), nullptr);
  const Marks* marks = attachments.add<Marks>(kTail, Marks{2});
  std::memset(tail_of<char>(*counts), -1, kTail);

  EXPECT_EQ(attachments.find<Counts>(), counts);
  EXPECT_EQ(attachments.find<Marks>(), marks);
  EXPECT_EQ(attachments.find<Absent>(), nullptr);
  EXPECT_TRUE(counts->first == 1 && marks->first == 2);
  EXPECT_TRUE(is_filled(tail_of<char>(*marks), kTail, 0));
  EXPECT_EQ(address_of(marks) % alignof(Marks), 0U);
}

TEST(Attachments, ThreadsThatAddAtOnceGetTheSameRecords) {
  for (int round = 0; round < 20; ++round) {
    Attachments& attachments = attachments_of_new_bucket();
    auto other = std::async([&] {
      Marks* marks = attachments.add<Marks>(0);
      return std::pair(attachments.add<Counts>(0), marks);
    });
    Counts* counts = attachments.add<Counts>(0);
    Marks* marks = attachments.add<Marks>(0);
    EXPECT_EQ(other.get(), std::pair(counts, marks));
    EXPECT_TRUE(attachments.find<Counts>() == counts && attachments.find<Marks>() == marks);
  }
}

TEST(SizeClass, EverySlotSizeGetsTheSmallestClassThatHoldsIt) {
  for (size_t size = 1; size <= kLargestSlot; ++size) {
    const SizeClass found = SizeClass::of_slot(size);
    ASSERT_TRUE(!found.is_range() && found.size() >= size) << size;
    ASSERT_LT(SizeClass(found.index() - 1).size(), size);
  }
  EXPECT_NE(SizeClass::of_slot(0), SizeClass::exact());
}

TEST(SizeClass, ClassKeepsTheAlignmentOfItsSize) {
  for (size_t alignment = kMinimumAlignment; alignment <= kBlockSize; alignment *= 2)
    for (size_t size = alignment; size <= kLargestSlot; size += alignment)
      ASSERT_EQ(SizeClass::of_slot(size).size() % alignment, 0U) << size;
}

TEST(SizeClass, CoarseClassIsTheNextPowerOfTwo) {
  for (size_t size = 129; size <= kLargestSlot; ++size)
    ASSERT_EQ(SizeClass::of_slot(size).coarse().size(), std::bit_ceil(size));
}

TEST(SizeClass, RangeClassesAreWholeBlocksAndHoldTheirSizes) {
  for (size_t size = kLargestSlot + 1; size <= 2 * kLargestObject; size += size / 23) {
    const SizeClass found = SizeClass::of_range(size);
    ASSERT_TRUE(found.is_range() && found.size() >= size) << size;
    ASSERT_EQ(found.size() % kBlockSize, 0U);
    ASSERT_EQ(SizeClass::of_range(found.size()), found);
  }
}

TEST(BinKey, GivesBackItsSiteAndClass) {
  for (const uint32_t id : {1U, 0x9e37U, site::kSiteCapacity}) {
    for (int index = 0; index <= UINT8_MAX; ++index) {
      const BinKey key(Site(id), SizeClass(static_cast<uint8_t>(index)));
      ASSERT_TRUE(key != BinKey() && key.site() == Site(id) && key.size_class().index() == index);
    }
  }
}

// No memory stands behind it: a bucket never touches its slots.
constexpr Extent kBlock = Extent::at(size_t{1} << 40, kBlockSize);

Bucket& free_bucket(size_t slot_size) {
  static const Site site = new_site();
  auto* bucket = static_cast<Bucket*>(
      meta_heap::allocate(Bucket::footprint(kBlockSize / slot_size), os::kCacheLineSize));
  bucket->describe({site, SizeClass::exact()}, kBlock, slot_size);
  return *bucket;
}

Bucket& full_bucket(size_t slot_size) {
  Bucket& bucket = free_bucket(slot_size);
  for (size_t word = 0; word < bucket.word_count(); ++word) bucket.own_words()[word] = 0;
  bucket.state = Bucket::State::kFull;
  return bucket;
}

TEST(Bucket, OnlyTheStartOfASlotHasAnIndex) {
  for (const size_t size : {16, 48, 112, 256, 1040, 5120, 16384}) {
    const Bucket& bucket = free_bucket(size);
    for (uintptr_t at = kBlock.begin - size; at < kBlock.end + size; ++at) {
      const bool is_start =
          kBlock.contains(at) && (at - kBlock.begin) % size == 0 && at + size <= kBlock.end;
      const size_t index = bucket.index_of_start(at);
      ASSERT_TRUE(is_start ? bucket.address_of_slot(index) == at : index >= bucket.slot_count)
          << at;
    }
  }
}

TEST(Bucket, SlotsFreedRemotelyComeBackWithAMerge) {
  Bucket& bucket = full_bucket(48);
  for (const size_t index : {0, 64, 340}) static_cast<void>(bucket.free_remotely(index));
  EXPECT_EQ(bucket.count_free(), 3U);
  EXPECT_EQ(bucket.own_words()[1], 0U);
  bucket.merge(nullptr);
  EXPECT_EQ(bucket.count_free(), 3U);
  for (const size_t index : {0, 64, 340}) {
    EXPECT_EQ(bucket.own_words()[index / kSlotsPerWord], Bucket::bit_of(index));
    EXPECT_EQ(bucket.remote_words()[index / kSlotsPerWord], 0U);
  }
}

TEST(Bucket, RemoteFreeClosesTheFastPathUntilAMerge) {
  const ThreadHeap owner(1);
  Bucket& bucket = full_bucket(64);
  bucket.merge(&owner);
  static_cast<void>(bucket.free_remotely(1));
  EXPECT_EQ(bucket.fast_owner, nullptr);
  bucket.merge(&owner);
  EXPECT_EQ(bucket.fast_owner, &owner);
}

TEST(Bucket, WatchClosesTheFastPathForGood) {
  const ThreadHeap owner(1);
  Bucket& bucket = full_bucket(64);
  bucket.watch();
  bucket.merge(&owner);
  EXPECT_EQ(bucket.fast_owner, nullptr);
}

TEST(Bucket, OneOfTheThreadsThatEmptyItIsTold) {
  for (int round = 0; round < 20; ++round) {
    Bucket& bucket = full_bucket(16);
    bucket.state = Bucket::State::kPartial;
    const auto free_half = [&bucket](size_t first) {
      bool is_told = false;
      for (size_t index = first; index < bucket.slot_count; index += 2)
        is_told |= bucket.free_remotely(index);
      return is_told;
    };
    auto odd = std::async(std::launch::async, free_half, 1);
    const bool is_told = free_half(0);
    ASSERT_TRUE(odd.get() || is_told);
    ASSERT_TRUE(bucket.is_wholly_free());
  }
}

TEST(Bucket, FreeRunsAreThePagesThatNoLiveSlotTouches) {
  std::mt19937 random(1);
  const size_t page_size = os::page_size();
  for (int round = 0; round < 300; ++round) {
    const size_t size = kMinimumAlignment * (1 + random() % (1U << random() % 10));
    Bucket& bucket = free_bucket(size);
    std::set<uintptr_t> wanted;
    for (uintptr_t page = kBlock.begin; page < kBlock.end; page += page_size) wanted.insert(page);
    for (size_t live = random() % 4; live > 0; --live) {
      const size_t index = random() % bucket.slot_count;
      bucket.own_words()[index / kSlotsPerWord] &= ~Bucket::bit_of(index);
      const Extent pages = Extent::at(bucket.address_of_slot(index), size).outer(page_size);
      std::erase_if(wanted, [pages](uintptr_t page) { return pages.contains(page); });
    }
    std::set<uintptr_t> found;
    bucket.for_each_free_run([&](Extent run) {
      EXPECT_FALSE(found.contains(run.begin - page_size));
      for (uintptr_t page = run.begin; page < run.end; page += page_size) found.insert(page);
    });
    ASSERT_EQ(found, wanted) << size;
  }
}

TEST(Bucket, ALentBucketGivesOnlySlotsThatWereFreedRemotely) {
  Bucket& bucket = full_bucket(64);
  bucket.own_words()[0] = Bucket::bit_of(3);
  static_cast<void>(bucket.free_remotely(70));
  EXPECT_EQ(address_of(bucket.take_one_slot(false)), bucket.address_of_slot(70));
  EXPECT_EQ(bucket.take_one_slot(false), nullptr);
  EXPECT_EQ(address_of(bucket.take_one_slot(true)), bucket.address_of_slot(3));
  EXPECT_EQ(bucket.count_free(), 0U);
}

TEST(Bucket, TwoFreesAtTheSameInstantAreCaughtByTheMerge) {
  Bucket& bucket = full_bucket(64);
  static_cast<void>(bucket.free_remotely(5));
  bucket.own_words()[0] |= Bucket::bit_of(5);
  EXPECT_DEATH(bucket.merge(nullptr), "cling: double-free");
  EXPECT_DEATH(bucket.take_one_slot(true), "cling: double-free");
}

TEST(Bin, CursorHandsOutEverySlotOfItsBucketsOnce) {
  ThreadHeap& heap = *threads::own_heap();
  for (const size_t size : {16, 48, 272, 16384}) {
    const BinKey key(new_site(size), SizeClass::exact());
    while (&heap.find_bin(key) == &no_bin) release(heap.take_slot(key, size));
    Bin& bin = heap.find_bin(key);
    std::set<void*> taken;
    std::set<const Bucket*> buckets;
    while (taken.size() * size < 8 * kBlockSize) {
      ASSERT_TRUE(bin.free_slots() != 0 || heap.refill(bin));
      ASSERT_TRUE(taken.insert(bin.take_slot(bin.free_slots())).second);
      buckets.insert(bin.current);
    }
    buckets.erase(bin.current);
    for (const Bucket* bucket : buckets) EXPECT_EQ(bucket->count_free(), 0U);
    release_all({taken.begin(), taken.end()});
  }
}

TEST(BinTable, BinsStayWhereTheyAreAsItGrows) {
  BinTable table;
  const auto key_of = [](uint32_t number) {
    return BinKey(Site(1 + number / 8), SizeClass(number % 8));
  };
  std::vector<Bin*> bins;
  for (uint32_t number = 0; number < 3000; ++number) {
    ASSERT_EQ(&table.find(key_of(number)), &no_bin);
    bins.push_back(table.add(key_of(number)));
  }
  for (uint32_t number = 0; number < bins.size(); ++number)
    ASSERT_EQ(&table.find(key_of(number)), bins[number]);
  size_t visits = 0;
  table.for_each([&](Bin&) { ++visits; });
  EXPECT_EQ(visits, bins.size());
  EXPECT_EQ(table.find(BinKey()).free_slots(), 0U);
}

TEST(BinTable, RemovingSomeBinsLeavesTheOthersToBeFound) {
  std::mt19937 random(1);
  BinTable table;
  std::set<uint32_t> present;
  const auto key_of = [](uint32_t number) {
    return BinKey(Site(1 + number / 8), SizeClass(number % 8));
  };
  for (int round = 0; round < 100; ++round) {
    for (size_t count = random() % 100; count > 0; --count)
      if (const uint32_t number = random() % 500; present.insert(number).second)
        table.add(key_of(number));
    table.remove_if([&](const Bin& bin) {
      const uint32_t number = (bin.key.site().id() - 1) * 8 + bin.key.size_class().index();
      return random() % 3 == 0 && present.erase(number) == 1;
    });
    ASSERT_EQ(table.size(), present.size());
    for (uint32_t number = 0; number < 500; ++number)
      ASSERT_EQ(table.find(key_of(number)).key == key_of(number), present.contains(number));
  }
}

}  // namespace
}  // namespace cling::heap
