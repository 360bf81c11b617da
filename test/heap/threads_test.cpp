// Heaps as threads start, free for each other, sleep, end and fork.

#include "heap/threads.h"

#include <pthread.h>
#include <sys/wait.h>

#include <atomic>
#include <climits>
#include <list>
#include <set>

#include "harness.h"
#include "heap/route_cache.h"

namespace cling::heap {
namespace {

size_t count_heaps() {
  size_t count = 0;
  threads::for_each_heap([&](ThreadHeap&) { ++count; });
  return count;
}

TEST(Threads, LiveThreadsNeverShareAHeap) {
  std::set<ThreadHeap*> heaps{threads::own_heap()};
  std::list<Sleeper> sleepers;
  for (int count = 0; count < 40; ++count) {
    sleepers.emplace_back([&] { heaps.insert(threads::own_heap()); });
    reclaim::trim();
  }
  EXPECT_EQ(heaps.size(), sleepers.size() + 1);
}

TEST(Threads, HeapPassesToTheNextThreadWithItsObjects) {
  const Site site = new_site();
  Objects objects;
  const size_t heaps_before = count_heaps();
  for (size_t count = 0; count < heaps_before + 20; ++count) {
    in_thread([&] {
      for (void* object : objects) EXPECT_TRUE(is_filled(object, 100, 1));
      release_all(std::exchange(objects, allocate_dirty(site, 100, 50)));
    });
  }
  EXPECT_LE(count_heaps(), heaps_before + 1);
  release_all(objects);
}

// As if the thread had first allocated in the last round of destructors.
void hide_exit() {
  const ThreadHeap* heap = threads::own_heap();
  pthread_key_t key = 0;
  while (key < PTHREAD_KEYS_MAX && pthread_getspecific(key) != heap) ++key;
  ASSERT_EQ(pthread_setspecific(key, nullptr), 0);
}

TEST(Threads, HeapOfAThreadThatEndsUnnoticedIsReused) {
  const size_t heaps_before = count_heaps();
  for (size_t count = 0; count < heaps_before + 50; ++count) in_thread(hide_exit);
  EXPECT_LT(count_heaps(), heaps_before + 10);
}

TEST(Threads, KeyDestructorMayAllocateAfterTheHeapHasGone) {
  static const Site site = new_site();
  pthread_key_t key = 0;
  ASSERT_EQ(pthread_key_create(&key,
                               [](void* object) {
                                 EXPECT_EQ(this_thread.own, &no_heap);
                                 release(reallocate(object, 5000));
                               }),
            0);
  const size_t heaps_before = count_heaps();
  for (size_t count = 0; count < heaps_before + 20; ++count)
    in_thread([key] { pthread_setspecific(key, allocate({.site = site, .size = 100})); });
  EXPECT_LE(count_heaps(), heaps_before + 1);
  pthread_key_delete(key);
}

// A full bucket of this thread's, into which another thread has freed `count` objects.
Bucket& share_bucket(Objects& objects, size_t count) {
  objects = allocate_dirty(new_site(), 16, 4 * kMostSlots);
  Bucket& bucket = *block_map.find(address_of(objects[2 * kMostSlots]));
  std::erase_if(objects, [&](void* object) {
    const bool is_elsewhere = !bucket.extent().contains(address_of(object));
    if (is_elsewhere) release(object);
    return is_elsewhere;
  });
  in_thread([&] { release_all({objects.end() - count, objects.end()}); });
  objects.resize(objects.size() - count);
  return bucket;
}

TEST(Threads, BucketIsSharedUntilItsHolderHasMadeMostFrees) {
  Objects objects;
  const Bucket& bucket = share_bucket(objects, 10);
  size_t own_frees = 0;
  for (; bucket.fast_owner == nullptr && objects.size() > 1; ++own_frees, objects.pop_back())
    release(objects.back());
  EXPECT_GT(own_frees, 200U);
  EXPECT_EQ(bucket.fast_owner, this_thread.own);
  EXPECT_FALSE(bucket.has_remote_bits());
  release_all(objects);
  EXPECT_EQ(bucket.state, Bucket::State::kHot);
}

TEST(Threads, SharedBucketCatchesADoubleFreeWhoeverMakesTheTwo) {
  const auto by_holder = [](void* object) { release(object); };
  const auto by_another = [](void* object) { in_thread([object] { release(object); }); };
  for (const auto first : {+by_holder, +by_another}) {
    for (const bool merges : {false, true}) {
      Objects objects;
      Bucket& bucket = share_bucket(objects, 100);
      first(objects[0]);
      if (merges) this_thread.own->reopen_fast_path(bucket);
      EXPECT_DEATH(by_holder(objects[0]), "cling: double-free");
      EXPECT_DEATH(by_another(objects[0]), "cling: double-free");
      release_all({objects.begin() + 1, objects.end()});
    }
  }
}

TEST(Threads, ProducerReusesWhatConsumersFree) {
  for (const size_t size : {24, 5000, 100'000}) {
    const Site site = new_site();
    std::set<void*> seen;
    for (int round = 0; round < 30; ++round) {
      const Objects objects = allocate_dirty(site, size, kMiB / (size + 1000));
      seen.insert(objects.begin(), objects.end());
      in_thread([&] { release_all(objects); });
      ASSERT_LE(seen.size(), 4 * objects.size()) << size;
    }
  }
}

TEST(Threads, PagesComeBackFromAThreadThatSleeps) {
  Objects objects;
  const Sleeper owner([&] { objects = allocate_dirty(new_site(), 1000, 16'000); });
  release_all(objects);
  reclaim::trim();
  // Its cursor keeps one bucket.
  EXPECT_LT(count_resident(objects), objects.size() / 4);
}

TEST(Threads, AddressesOfAnEndedThreadServeTheSameSiteInAnother) {
  const Site site = new_site();
  threads::own_heap();
  Objects first;
  in_thread([&] { first = allocate_dirty(site, 5000, 100); });
  release_all(first);
  reclaim::trim();
  EXPECT_EQ(count_resident(first), 0U);

  const Objects second = allocate_dirty(site, 5000, 100);
  EXPECT_GT(
      std::ranges::count_if(second, [&](void* it) { return std::ranges::count(first, it) > 0; }),
      50);
  release_all(second);
}

TEST(Threads, ChildOfAForkCanUseEveryHeap) {
  const Site site = new_site();
  Objects inherited;
  const Sleeper owner([&] { inherited = allocate_dirty(site, 1000, 200); });
  const std::jthread churner([site](const std::stop_token& stop) {
    while (!stop.stop_requested()) release_all(allocate_dirty(site, 40'000, 3));
  });
  for (int count = 0; count < 5; ++count) {
    threads::lock_all();
    // A fork handler may do this.
    release_all(allocate_dirty(site, 100'000, 1));
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      threads::unlock_all_in_child();
      release_all(inherited);
      reclaim::trim();
      const bool has_returned = count_resident(inherited) < inherited.size() / 10;
      release(allocate({.site = site, .size = 40'000}));
      _exit(has_returned ? 0 : 1);
    }
    threads::unlock_all();
    int status = -1;
    waitpid(child, &status, 0);
    ASSERT_EQ(status, 0);
  }
  release_all(inherited);
}

// A call from `address`, which need not be code.
struct Call {
  uintptr_t address;

  site::Destination follow(size_t size) const {
    return follow_and_cache({address_of(&address + 1), 0}, size, site::kEmptyPrefix);
  }
};

TEST(RouteCache, RouteThatIsHalfWrittenMakesNoSlotsTooSmall) {
  constexpr size_t kSize = 200;
  const Site site = new_site(kSize);
  const Call call{0x1000 + site.id()};
  in_thread([&] {
    this_thread.allocating = threads::own_heap();
    site::Route& route = *site::routes->find_or_add(call.address);
    route.exact_site = site;
    route.site = site;
    // What a reader sees that loads the size just before another thread stores all three.
    for (int count = 0; count < 100; ++count) call.follow(kSize);
    route.exact_size = kSize;

    const site::Destination destination = call.follow(kSize);
    ASSERT_TRUE(destination.site == site && destination.is_first_size);
    void* object = allocate({.site = site, .is_first_size = true, .size = kSize});
    EXPECT_GE(inspect(object).size, kSize);
    release(object);
  });
}

TEST(RouteCache, ForgottenRouteLeavesEveryThread) {
  const Site site = new_site();
  const Call call{0x1000 + site.id()};
  site::routes->find_or_add(call.address)->site = site;
  const auto count_copies = [call] {
    size_t count = 0;
    threads::for_each_heap([&](ThreadHeap& heap) {
      for (const CachedRoute& entry : heap.routes.entries()) count += entry.key == call.address;
    });
    return count;
  };
  std::list<Sleeper> sleepers;
  for (int count = 0; count < 3; ++count) {
    sleepers.emplace_back([&] {
      threads::own_heap();
      for (int miss = 0; miss < 100; ++miss) EXPECT_EQ(call.follow(8).site, site);
    });
  }
  EXPECT_EQ(count_copies(), sleepers.size());
  forget_route(call.address);
  EXPECT_EQ(count_copies(), 0U);
}

}  // namespace
}  // namespace cling::heap
