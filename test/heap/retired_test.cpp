// The steps of a scan that run beside the program, and in several threads, under ThreadSanitizer.
#include "scan/retired.h"

#include <atomic>
#include <random>
#include <thread>
#include <vector>

#include "harness.h"
#include "heap/central.h"

namespace cling::heap {
namespace {

class Set final : public scan::RetiredSet {
 public:
  Set() : RetiredSet(scan::Leftovers::kWiped) {}

  void retire(void* object) {
    const Slot slot = live_slot(object, Operation::kFree);
    EXPECT_TRUE(add(*attach(*slot.bucket), slot.index));
  }

  size_t sweep() {
    return RetiredSet::sweep(true, [](auto& slots) { return release_condemned(slots); })
        .reclaimed_bytes;
  }
};

TEST(Retired, StepsOfAScanRaceWithNothing) {
  constexpr size_t kMarkers = 3;
  constexpr int kScans = 20;
  Set set;
  const Site site = new_site();

  // These are retired, and pointed to for good. Neighbours in a bitmap go to different markers.
  Objects pinned = allocate_dirty(site, 64, 6000);
  for (void* object : pinned) set.retire(object);
  Objects sorted = pinned;
  std::ranges::sort(sorted);

  const auto churn = [&](const std::stop_token& stop, unsigned seed) {
    std::minstd_rand random(seed);
    while (!stop.stop_requested()) {
      void* object = allocate({.site = site, .size = random() % 2 == 0 ? 64 : random() % 40000});
      EXPECT_FALSE(std::ranges::binary_search(sorted, object));
      set.retire(object);
    }
  };
  const std::jthread one(churn, 1), another(churn, 2);

  scan::Filter filter;
  size_t reclaimed = 0;
  for (int scans = 0; scans < kScans || reclaimed == 0; ++scans) {
    do ASSERT_TRUE(set.condemn(filter));
    while (set.has_more());
    const auto mark = [&](size_t first) {
      for (size_t index = first; index < pinned.size(); index += kMarkers) {
        const uintptr_t word = address_of(pinned[index]);
        filter.search({&word, 1}, [](uintptr_t address) { Set::mark(address); });
      }
      central::for_each_extent([&](Extent pages) {
        set.for_each_live_part(pages, [&](Extent part) { EXPECT_EQ(part.within(pages), part); });
      });
    };
    std::vector<std::jthread> markers;
    for (size_t first = 0; first < kMarkers; ++first) markers.emplace_back(mark, first);
    markers.clear();
    do reclaimed += set.sweep();
    while (set.has_more());
  }
  for (void* object : pinned) EXPECT_TRUE(Set::contains(live_slot(object, Operation::kFree)));
}

}  // namespace
}  // namespace cling::heap
