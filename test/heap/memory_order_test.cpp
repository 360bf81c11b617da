// The lock-free protocols of docs/memory-order.md, each with nothing else to order its two sides.
// ThreadSanitizer then reports an order that is too weak, though this processor may forgive it.

#include <array>

#include "harness.h"
#include "heap/central.h"
#include "heap/huge_pages.h"
#include "scan/retired.h"
#include "support/relaxed.h"

namespace cling::heap {
namespace {

// `read` runs after `write` in time, but that makes nothing visible to it.
template <class Write, class Read>
void run_unordered(Write write, Read read) {
  Relaxed<bool> has_written = false;
  Relaxed<bool> has_read = false;
  const std::jthread writer([&] {
    write();
    has_written = true;
    // Its exit takes locks.
    while (!has_read) std::this_thread::yield();
  });
  while (!has_written) std::this_thread::yield();
  read();
  has_read = true;
}

TEST(MemoryOrder, WhoeverSeesAFastFreeSeesTheLastWritesToItsSlot) {
  constexpr size_t kSize = 64;
  const Site site = new_site(kSize);
  for (const bool moves : {false, true}) {
    Relaxed<void*> freed;
    run_unordered(
        [&] {
          ThreadHeap& heap = *threads::own_heap();
          const auto take = [&](size_t size) {
            const Shape shape = shape_of({.site = site, .size = size});
            Bin& bin = *heap.bin_for(shape.key, shape.slot_size);
            EXPECT_TRUE(bin.free_slots() != 0 || heap.refill(bin));
            return bin.take_slot(bin.free_slots());
          };
          release(take(4 * kSize));
          freed = std::memset(take(kSize), 1, kSize);
          ASSERT_NE(own_slot(&heap, freed).bucket, nullptr);
          moves ? static_cast<void>(reallocate(freed, 4 * kSize)) : release(freed);
        },
        [&] {
          ASSERT_TRUE(find_slot(address_of(freed.get()))->is_free());
          EXPECT_TRUE(is_filled(freed, kSize, 1));
        });
  }
}

TEST(MemoryOrder, WalkSeesAllOfAStarterRunOrNone) {
  const BinKey key = new_key(32);
  // At least one of two runs lies in a block that was published before it.
  for (int run = 0; run < 2; ++run) {
    Relaxed<Bucket*> made;
    run_unordered([&] { made = central::make_starter(key, 32, central::kSmallestRunShift); },
                  [&] {
                    size_t slots = 0;
                    central::for_each_bucket([&](Bucket& bucket) {
                      if (&bucket == made && bucket.key == key) slots = bucket.count_free();
                    });
                    EXPECT_EQ(slots, 8U);
                  });
  }
}

TEST(MemoryOrder, RouteShowsTheRecordOfItsSite) {
  constexpr size_t kSize = 48;
  for (const size_t size : {kSize, kSize + 1}) {
    const uintptr_t address = 0x10'0000 + site::sites->count();
    uint64_t key = site::route_key(site::kExplicitPrefix, address);
    Frame unread{};
    run_unordered([&] { site::resolve_address(address, kSize); },
                  [&] {
                    const Site site = site::follow_routes(key, unread, size).site;
                    ASSERT_TRUE(site);
                    EXPECT_EQ(site::sites[site].first_size, kSize);
                  });
  }
}

TEST(MemoryOrder, RefinementShowsItsRecord) {
  const Site site = new_site();
  run_unordered([&] { site::refine(site, 7, "refined", 24); },
                [&] { EXPECT_EQ(site::sites[site::refine(site, 7, "", 0)].first_size, 24U); });
}

TEST(MemoryOrder, EvidenceOfAFilledRangeShowsTheRecordOfItsSite) {
  constexpr size_t kSize = 4 * kMiB;
  // A site without a chain is a family by its number, and this is how many have entries apart.
  constexpr uint32_t kFamilies = 64;
  const Site site = new_site();
  void* object = allocate({.site = site, .size = kSize});
  const Bucket& range = *live_slot(object, Operation::kUsableSize).bucket;
  run_unordered(
      [&] {
        Site other = new_site();
        while (other.id() % kFamilies != site.id() % kFamilies) other = new_site();
        release_all(allocate_dirty(other, kSize, 1));
      },
      [&] { note_new_range(range, kSize, false); });
  release(object);
}

class Retired final : public scan::RetiredSet {
 public:
  Retired() : RetiredSet(scan::Leftovers::kStale) {}

  size_t release_all() {
    condemn_all();
    return sweep(true, [](scan::RetiredSlots& slots) { return release_condemned(slots); })
        .reclaimed_bytes;
  }
};

TEST(MemoryOrder, SweepMissesNoRetiredSlotAndHandsOverItsContents) {
  constexpr size_t kSize = 128;
  constexpr size_t kThreads = 3;
  constexpr size_t kObjects = 3000;
  const Site site = new_site();
  Retired retired;
  size_t reclaimed = 0;
  std::array<Relaxed<bool>, kThreads> is_done;
  std::vector<std::jthread> retirers;
  for (Relaxed<bool>& done : is_done) {
    retirers.emplace_back([&] {
      for (size_t count = 1; count <= kObjects; ++count) {
        const Slot slot = live_slot(allocate_dirty(site, kSize, 1)[0], Operation::kFree);
        EXPECT_TRUE(retired.add(*Retired::attach(*slot.bucket), slot.index));
        if (count % 100 == 0) std::this_thread::yield();
      }
      done = true;
    });
  }
  while (!std::ranges::all_of(is_done, &Relaxed<bool>::get)) {
    reclaimed += retired.release_all();
    std::this_thread::yield();
  }
  retirers.clear();
  EXPECT_EQ(reclaimed + retired.release_all(), kThreads * kObjects * kSize);
}

}  // namespace
}  // namespace cling::heap
