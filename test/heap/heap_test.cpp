// The promises of heap.h.

#include "heap/heap.h"

#include <array>
#include <set>

#include "harness.h"
#include "heap/census.h"

namespace cling::heap {
namespace {

// A starter run, whole blocks and a range.
constexpr std::array<size_t, 3> kSizes{24, 5000, 100'000};

TEST(Heap, EverySizeFitsAndIsAligned) {
  const Site site = new_site();
  for (size_t size = 0; size < 8 * kMiB; size += 1 + size / 9) {
    for (size_t alignment = 1; alignment <= 4 * kMiB; alignment *= 4) {
      void* object = allocate({.site = site, .size = size, .alignment = alignment});
      ASSERT_EQ(address_of(object) % std::max(alignment, kMinimumAlignment), 0U) << size;
      ASSERT_GE(inspect(object).size, std::max<size_t>(size, 1));
      ASSERT_EQ(inspect(object).site, site);
      release(object);
    }
  }
}

TEST(Heap, AFirstSizeOfAnyLengthGetsSlotsThatFitExactly) {
  for (size_t size = 16; size <= kLargestSlot; size += align_up(size / 40 + 1, 16)) {
    const Request request{.site = new_site(size), .is_first_size = true, .size = size};
    Objects objects(4 * kBlockSize / size + 4);
    for (void*& object : objects) object = allocate(request);
    std::ranges::sort(objects);
    for (size_t index = 1; index < objects.size(); ++index)
      ASSERT_GE(address_of(objects[index]) - address_of(objects[index - 1]), size);
    ASSERT_EQ(inspect(objects.back()).size, size);
    release_all(objects);
  }
}

TEST(Heap, ImpossibleRequestsFail) {
  const Site site = new_site();
  for (const size_t size : {kLargestObject + 1, SIZE_MAX / 2, SIZE_MAX})
    EXPECT_EQ(allocate({.site = site, .size = size}), nullptr);
  EXPECT_EQ(allocate({.site = site, .size = 1, .alignment = size_t{1} << 63}), nullptr);
}

TEST(Heap, FreedAddressesStayWithTheirSite) {
  for (const size_t size : kSizes) {
    const Site site = new_site();
    const Objects freed = allocate_dirty(site, size, 40);
    release_all(freed);
    reclaim::trim();
    const Objects others = allocate_dirty(new_site(), size, 80);
    for (void* object : freed) {
      const std::optional<Slot> slot = find_slot(address_of(object) + size - 1);
      ASSERT_TRUE(slot && slot->is_free());
      ASSERT_TRUE(slot->object().site == site && slot->object().address == address_of(object));
    }
    release_all(others);
  }
}

TEST(Heap, ASiteThatCyclesStopsTakingAddresses) {
  for (const size_t size : kSizes) {
    const Site site = new_site();
    std::set<void*> seen;
    for (int round = 0; round < 40; ++round) {
      const Objects objects = allocate_dirty(site, size, kMiB / (size + 1000));
      seen.insert(objects.begin(), objects.end());
      release_all(objects);
      if (round % 3 == 0) reclaim::trim();
      ASSERT_LE(seen.size(), 4 * objects.size()) << size;
    }
  }
}

TEST(Heap, ZeroedObjectsAreZeroEvenAfterAWriteToFreedMemory) {
  for (const size_t size : kSizes) {
    for (const bool trims : {false, true}) {
      const Site site = new_site();
      Objects objects = allocate_dirty(site, size, 20);
      release_all(objects);
      if (trims) reclaim::trim();
      for (void* object : objects) std::memset(object, 0xff, size);
      for (void*& object : objects) {
        object = allocate({.site = site, .is_zeroed = true, .size = size});
        ASSERT_TRUE(is_filled(object, size, 0)) << size;
      }
      release_all(objects);
    }
  }
}

TEST(Heap, ReallocKeepsTheSiteAndTheContents) {
  const Site site = new_site();
  size_t size = 1;
  void* object = allocate_dirty(site, size, 1)[0];
  for (const size_t next :
       {40, 41, 3000, 32768, 32769, 70'000, 3'000'000, 900'000, 50'000, 500, 1}) {
    object = reallocate(object, next);
    ASSERT_TRUE(inspect(object).site == site && inspect(object).size >= next);
    ASSERT_TRUE(is_filled(object, std::min(size, next), 1)) << next;
    size = next;
    std::memset(object, 1, size);
  }
  EXPECT_EQ(reallocate(object, SIZE_MAX), nullptr);
  release(object);
}

TEST(Heap, ObjectStaysUntilItOutgrowsItsPlaceOrShrinksFar) {
  EXPECT_TRUE(stays_in_place(1000, 1000) && stays_in_place(500, 1000) && stays_in_place(1, 64));
  EXPECT_FALSE(stays_in_place(1001, 1000) || stays_in_place(499, 1000));
  EXPECT_TRUE(stays_in_place(4 * kMiB, kMiB, 4 * kMiB) && stays_in_place(kMiB, 4 * kMiB, 4 * kMiB));
  EXPECT_FALSE(stays_in_place(4 * kMiB + 1, kMiB, 4 * kMiB) ||
               stays_in_place(kMiB - 1, 4 * kMiB, 4 * kMiB));
}

TEST(Heap, MovingASlotFreesItAndSparesItsNewNeighbours) {
  const Site site = new_site();
  for (const auto& [from, to] : {std::pair{16, 17}, {100, 1}, {128, 200}, {144, 500}, {900, 130}}) {
    const Objects neighbours = allocate_dirty(site, room_for(to, from), 100);
    for (size_t index = 0; index < neighbours.size(); index += 2) release(neighbours[index]);
    for (void* object : allocate_dirty(site, from, 100)) {
      const void* moved = reallocate(std::memset(object, 2, from), to);
      ASSERT_TRUE(is_filled(moved, std::min(from, to), 2));
      ASSERT_TRUE(find_slot(address_of(object))->is_free());
    }
    for (size_t index = 1; index < neighbours.size(); index += 2)
      ASSERT_TRUE(is_filled(neighbours[index], to, 1));
  }
}

TEST(Heap, GrowingInSmallStepsSeldomMoves) {
  void* object = allocate({.site = new_site(), .size = 1});
  int moves = 0;
  for (size_t size = 100; size < 2 * kMiB; size += 100)
    moves += std::exchange(object, reallocate(object, size)) != object;
  EXPECT_LT(moves, 100);
  release(object);
}

TEST(Heap, ShrinkingInSmallStepsReturnsPages) {
  constexpr size_t kSize = 8 * kMiB;
  void* object = allocate_dirty(new_site(), kSize, 1)[0];
  const Extent extent = Extent::at(address_of(object), kSize);
  for (size_t size = kSize; size >= kMiB; size -= 16 * kKiB) object = reallocate(object, size);
  EXPECT_TRUE(is_filled(object, kMiB, 1));
  if (address_of(object) == extent.begin) {
    EXPECT_LT(resident_pages(extent) * os::page_size(), kSize / 2);
  }
  release(object);
}

TEST(Heap, TrimReturnsFreePagesAndSparesLiveObjects) {
  for (const size_t size : {256, 5000, 100'000}) {
    Objects freed = allocate_dirty(new_site(), size, 4 * kMiB / size);
    Objects kept;
    for (size_t index = 0; index < freed.size(); index += freed.size() / 5)
      kept.push_back(std::exchange(freed[index], nullptr));
    std::erase(freed, nullptr);
    release_all(freed);
    reclaim::trim();
    EXPECT_LT(count_resident(freed), freed.size() / 10) << size;
    for (void* object : kept) EXPECT_TRUE(is_filled(object, size, 1));
    release_all(kept);
  }
}

TEST(Heap, CensusCountsLiveObjects) {
  const Census before = take_census();
  Objects objects;
  size_t bytes = 0;
  for (const size_t size : kSizes) {
    for (void* object : allocate_dirty(new_site(), size, 30)) {
      objects.push_back(object);
      bytes += inspect(object).size;
    }
  }
  EXPECT_EQ(take_census().live_objects, before.live_objects + objects.size());
  EXPECT_EQ(take_census().live_bytes, before.live_bytes + bytes);
  release_all(objects);
  EXPECT_EQ(take_census().live_bytes, before.live_bytes);
}

void release_by(bool is_remote, void* object) {
  is_remote ? in_thread([object] { release(object); }) : release(object);
}

TEST(BadFree, SecondFreeIsCaughtWhicheverThreadsMakeThem) {
  for (const size_t size : kSizes) {
    for (const bool is_first_remote : {false, true}) {
      const Objects objects = allocate_dirty(new_site(), size, 2);
      release_by(is_first_remote, objects[0]);
      EXPECT_DEATH(release_by(false, objects[0]), "cling: double-free: free of");
      EXPECT_DEATH(release_by(true, objects[0]), "cling: double-free: free of");
      release(objects[1]);
    }
  }
}

TEST(BadFree, FreedObjectIsKnownAfterItsPagesAreGone) {
  void* object = allocate_dirty(new_site(), 5000, 1)[0];
  release(object);
  reclaim::trim();
  EXPECT_DEATH(release(object), "cling: double-free: free of");
  EXPECT_DEATH(reallocate(object, 5000), "cling: double-free: realloc of");
}

TEST(BadFree, InteriorAndForeignPointersAreCaught) {
  for (const size_t size : kSizes) {
    void* object = allocate_dirty(new_site(), size, 1)[0];
    EXPECT_DEATH(release(static_cast<char*>(object) + 16),
                 "invalid-free.* 16 bytes from the start");
    EXPECT_DEATH(release(pointer_to(address_of(object) | size_t{1} << 56)),
                 "not come from this heap");
    release(object);
  }
  EXPECT_DEATH(release(&block_map), "not come from this heap");
}

}  // namespace
}  // namespace cling::heap
