// Buckets on their way between threads and the commons, and the pages that go back meanwhile.

#include "heap/commons.h"

#include <list>
#include <set>

#include "harness.h"
#include "heap/central.h"
#include "heap/validate.h"

namespace cling::heap {
namespace {

using enum Bucket::State;

// Wholly free, with every page, and in the commons.
Bucket* new_hot_bucket(BinKey key, size_t size) {
  const size_t slot_size = key.size_class().is_range() ? 0 : key.size_class().size();
  EXPECT_TRUE(commons::open_pool(key));
  Bucket* bucket = central::make_bucket(key, slot_size, size, kBlockSize, Density::kSparse);
  std::memset(pointer_to(bucket->base), 1, size);
  retention::note_use(*bucket, size);
  commons::receive(*bucket, nullptr);
  return bucket;
}

// What the commons would lend. It goes straight back.
Bucket* offered(Callback<commons::Loan(ThreadHeap&)> ask) {
  ThreadHeap& heap = *threads::own_heap();
  const os::Hold hold(heap.lock());
  Bucket* bucket = ask(heap).bucket;
  if (bucket != nullptr) commons::receive(*bucket, nullptr);
  return bucket;
}

Bucket* offered_blocks(BinKey key) {
  return offered([key](ThreadHeap& heap) { return commons::lend(key, false, heap); });
}

Bucket* offered_range(BinKey key, size_t size, size_t alignment) {
  return offered([=](ThreadHeap& heap) { return commons::lend_range(key, size, alignment, heap); });
}

// Keeps the favoured heaps busy, so that the next threads get ordinary ones.
class Crowd {
 public:
  Crowd() {
    threads::own_heap();
    reclaim::trim();
    size_t heaps = ThreadHeap::kFavouredHeaps;
    threads::for_each_heap([&](ThreadHeap&) { ++heaps; });
    while (sleepers_.size() < heaps) sleepers_.emplace_back([] { threads::own_heap(); });
  }

 private:
  std::list<Sleeper> sleepers_;
};

size_t count_in(const Objects& objects, const std::set<void*>& set) {
  return static_cast<size_t>(
      std::ranges::count_if(objects, [&](void* it) { return set.contains(it); }));
}

// Frees all but one in `stride`, and leaves those in `objects`.
Objects thin_out(Objects& objects, size_t stride) {
  Objects kept;
  Objects freed;
  for (size_t index = 0; index < objects.size(); ++index)
    (index % stride == 0 ? kept : freed).push_back(objects[index]);
  release_all(freed);
  objects = kept;
  return freed;
}

TEST(Commons, ShelvedBucketLosesItsPagesAndServesOnlyItsKey) {
  const BinKey key = new_key(64);
  Bucket* bucket = new_hot_bucket(key, 2 * kBlockSize);
  reclaim::trim();
  EXPECT_EQ(bucket->state, kShelved);
  EXPECT_EQ(resident_pages(bucket->extent()), 0U);
  EXPECT_EQ(offered_blocks(new_key(64)), nullptr);
  EXPECT_EQ(offered_blocks({key.site(), key.size_class().next()}), nullptr);
  EXPECT_EQ(offered_blocks(key), bucket);
}

TEST(Commons, RangeServesOnlyWhatFitsIt) {
  constexpr size_t kSize = 4 * kBlockSize;
  const BinKey key(new_site(), SizeClass::of_range(kSize));
  Bucket* range = new_hot_bucket(key, kSize);
  EXPECT_EQ(offered_range({new_site(), key.size_class()}, kSize, 1), nullptr);
  EXPECT_EQ(offered_range(key, kSize + 1, 1), nullptr);
  EXPECT_EQ(offered_range(key, kSize, size_t{2} << std::countr_zero(range->base)), nullptr);
  EXPECT_EQ(offered_range({key.site(), key.size_class().previous()}, kSize / 2 + 1, 1), range);
}

TEST(Commons, ShelvingABatchSparesTheBucketsInBetween) {
  const BinKey key = new_key(kBlockSize);
  std::vector<Bucket*> buckets(12);
  for (Bucket*& bucket : buckets) bucket = new_hot_bucket(key, kBlockSize);
  Objects objects(buckets.size());
  for (void*& object : objects) object = commons::take_slot(key, kBlockSize).object;
  std::ranges::sort(objects);
  const Objects freed = thin_out(objects, 3);
  reclaim::trim();
  EXPECT_EQ(count_resident(freed), 0U);
  for (void* object : objects) EXPECT_TRUE(is_filled(object, kBlockSize, 1));
  release_all(objects);
}

TEST(Commons, NoPagesAreFetchedAheadOfSingleSlots) {
  const BinKey key = new_key(1024);
  Objects objects(1000);
  for (void*& object : objects) object = commons::take_slot(key, 1024).object;
  // The first few are in starter runs, which share their pages.
  EXPECT_EQ(count_resident({objects.begin() + 10, objects.end()}), 0U);
  release_all(objects);
}

TEST(Commons, NobodyHoldsABucketWhoseLastHolderMayBeInAFastFree) {
  const BinKey key = new_key(64);
  ThreadHeap lender(SIZE_MAX);
  Bucket& bucket = *central::make_bucket(key, 64, kBlockSize, kBlockSize, Density::kSparse);
  // The lender has freed the last word's slots, and another thread one more.
  for (size_t word = 0; word + 1 < bucket.word_count(); ++word) bucket.own_words()[word] = 0;
  static_cast<void>(bucket.free_remotely(1));
  commons::receive(bucket, &lender);

  EXPECT_EQ(offered_blocks(key), nullptr);
  EXPECT_EQ(address_of(commons::take_slot(key, 64).object), bucket.address_of_slot(1));
  void* elsewhere = commons::take_slot(key, 64).object;
  EXPECT_FALSE(bucket.extent().contains(address_of(elsewhere)));
  EXPECT_EQ(bucket.count_own_free(), kSlotsPerWord);

  lender.set_has_thread(false);
  EXPECT_EQ(offered_blocks(key), &bucket);
  release(elsewhere);
  for (size_t index = 0; index < bucket.slot_count; ++index)
    if (!bucket.is_free(index)) release(pointer_to(bucket.address_of_slot(index)));
}

TEST(Commons, ThreadsShareWhatEachOfThemSeldomAsksFor) {
  const Crowd crowd;
  const Site site = new_site();
  std::set<void*> seen;
  std::list<Sleeper> sleepers;
  for (size_t count = 0; count < 20; ++count) {
    sleepers.emplace_back([&] {
      void* object = allocate({.site = site, .size = 520 + 20 * count});
      seen.insert(object);
      release(object);
    });
  }
  EXPECT_EQ(seen.size(), 1U);
}

TEST(Commons, BusyThreadGetsABinAndLosesItOnceItHasEnded) {
  const Crowd crowd;
  const BinKey key = new_key(100);
  ThreadHeap* heap = nullptr;
  in_thread([&] {
    heap = threads::own_heap();
    for (int count = 0; count < 200; ++count) release(allocate({.site = key.site(), .size = 100}));
    EXPECT_NE(heap->find_bin(key).free_slots(), 0U);
  });
  reclaim::trim();
  EXPECT_EQ(&heap->find_bin(key), &no_bin);
}

TEST(Commons, OneOfAFewThreadsGetsBinsForManyPairsInEqualUse) {
  if (!Budget(Budget::kTables).is_ample() || !Budget(Budget::kCursors).is_ample())
    GTEST_SKIP() << "other tests have drawn on the reserves";
  const auto count_busy = [](size_t heap_count) {
    Borrower borrower(false);
    std::set<uint32_t> busy;
    for (uint32_t request = 0; request < 80 * 400; ++request) {
      const BinKey key(Site(1 + request % 400), SizeClass::exact());
      if (borrower.note_shared(key, false, heap_count) == Borrower::Verdict::kBusy)
        busy.insert(key.bits());
    }
    return busy.size();
  };
  EXPECT_GT(count_busy(5), 360U);
  EXPECT_LT(count_busy(100), 100U);
}

TEST(Commons, ThreadThatMovesOnGivesUpItsOldBins) {
  const Crowd crowd;
  in_thread([] {
    const auto use = [](BinKey key, int times) {
      for (; times > 0; --times) release(allocate({.site = key.site(), .size = kLargestSlot}));
      return threads::own_heap()->find_bin(key).current != nullptr;
    };
    // A live object in each keeps its cursor, until the reserve has run out.
    Objects kept;
    const BinKey first = new_key(kLargestSlot);
    ASSERT_TRUE(use(first, 200));
    BinKey key = first;
    do {
      kept.push_back(allocate({.site = key.site(), .size = kLargestSlot}));
      key = new_key(kLargestSlot);
    } while (use(key, 200) && kept.size() < 10'000);
    EXPECT_LT(kept.size(), 10'000U);
    EXPECT_TRUE(use(key, 4 * 64 * static_cast<int>(kept.size() + 32)));
    EXPECT_EQ(&threads::own_heap()->find_bin(first), &no_bin);
    release_all(kept);
  });
}

TEST(Commons, SlotsAmongTheSurvivorsOfASleeperServeAnotherThread) {
  const Crowd crowd;
  for (const bool does_owner_free : {false, true}) {
    const Site site = new_site();
    Objects survivors;
    Objects freed;
    const Sleeper owner([&] {
      survivors = allocate_dirty(site, 1024, 20'000);
      if (does_owner_free) freed = thin_out(survivors, 4);
    });
    if (!does_owner_free) freed = thin_out(survivors, 4);
    const Objects next = allocate_dirty(site, 1024, freed.size());
    EXPECT_GT(count_in(next, {freed.begin(), freed.end()}), freed.size() / 2);
    validate();
    release_all(next);
    release_all(survivors);
  }
}

TEST(Commons, SharedBucketOfASleepingThreadIsNotLent) {
  for (const bool is_shared : {false, true}) {
    const BinKey key = new_key(64);
    ThreadHeap holder(SIZE_MAX);
    holder.set_has_thread(true);
    Bucket& bucket = *central::make_bucket(key, 64, kBlockSize, kBlockSize, Density::kSparse);
    bucket.holder = &holder;
    bucket.state = kFull;
    bucket.note_foreign_free(is_shared);
    bucket.merge(&holder);
    for (size_t word = 0; word < bucket.word_count(); ++word) bucket.own_words()[word] = 0;
    const auto free_slots = [&bucket](size_t first, size_t end) {
      for (; first < end; ++first) release(pointer_to(bucket.address_of_slot(first)));
    };

    free_slots(0, kSlotsPerWord);
    EXPECT_EQ(offered_blocks(key), is_shared ? &bucket : nullptr);
    free_slots(kSlotsPerWord, bucket.slot_count);
    EXPECT_EQ(bucket.state, kHot);
  }
}

TEST(Commons, BusyThreadGetsACursorThoughItsPoolIsLentForGood) {
  const Crowd crowd;
  const Site site = new_site();
  Objects survivors;
  const Sleeper owner([&] { survivors = allocate_dirty(site, 1024, 20'000); });
  in_thread([&] {
    thin_out(survivors, 2);
    const Objects kept = allocate_dirty(site, 1024, 2000);
    for (int round = 0; round < 400; ++round) release_all(allocate_dirty(site, 1024, 50));
    const Objects last = allocate_dirty(site, 1024, 50);
    for (void* object : last)
      EXPECT_EQ(block_map.find(address_of(object))->holder, threads::own_heap());
    release_all(last);
    release_all(kept);
  });
  release_all(survivors);
}

TEST(Reclaim, FullCursorOfAnEndedThreadIsNotLostToATrim) {
  // A first heap keeps its bins without a thread. This thread stands in for two in turn.
  ThreadHeap heap(0);
  ThreadHeap* const own = std::exchange(this_thread.own, &heap);
  void* object =
      allocate({.site = new_site(kBlockSize), .is_first_size = true, .size = kBlockSize});
  this_thread.own = own;
  heap.prepare_trim();
  this_thread.own = &heap;
  release(object);
  const Bucket& bucket = *block_map.find(address_of(object));
  EXPECT_EQ(bucket.state, kHot);
  Goal goal{Goal::kHot, retention::now()};
  heap.reclaim(goal);
  this_thread.own = own;
  EXPECT_EQ(bucket.state, kShelved);
}

TEST(Reclaim, GrowthTakesTheFreePagesBetweenSurvivors) {
  reclaim::trim();
  const size_t size = os::page_size();
  Objects survivors = allocate_dirty(new_site(), size, 32 * kMiB / size);
  const Objects freed = thin_out(survivors, 16);
  const Objects next = allocate_dirty(new_site(), size, 96 * kMiB / size);
  EXPECT_LT(count_resident(freed), freed.size() / 10);
  for (void* object : survivors) ASSERT_TRUE(is_filled(object, size, 1));
  release_all(next);
  release_all(survivors);
}

TEST(Reclaim, PageOfStarterRunsGoesWhenAllOfThemAreFree) {
  const Crowd crowd;
  Objects objects(200);
  in_thread([&] {
    for (void*& object : objects) object = allocate_dirty(new_site(), 1024, 1)[0];
  });
  const Objects freed = thin_out(objects, 50);
  reclaim::trim();
  EXPECT_LT(count_resident(freed), freed.size() / 4);
  for (void* object : objects) EXPECT_TRUE(is_filled(object, 1024, 1));
  release_all(objects);
}

TEST(Reclaim, CountOfResidentBytesComesBackDown) {
  reclaim::trim();
  const size_t before = retention::resident_bytes();
  for (const size_t size : {100, 5000, 100'000}) {
    Objects objects = allocate_dirty(new_site(), size, 4 * kMiB / size);
    EXPECT_GE(retention::resident_bytes(), before + 3 * kMiB);
    in_thread([&] { thin_out(objects, 7); });
    reclaim::trim();
    for (void*& object : objects) object = reallocate(object, 3 * size);
    release_all(objects);
  }
  reclaim::trim();
  EXPECT_NEAR(retention::resident_bytes(), before, 64 * kKiB);
}

}  // namespace
}  // namespace cling::heap
