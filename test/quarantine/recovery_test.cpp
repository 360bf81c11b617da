// recover_addresses=1, in the pool mode.
#include <sys/resource.h>

#include <atomic>
#include <fstream>
#include <iterator>
#include <thread>

#include "quarantine/dangling.h"

extern "C" const char* cling_default_options() { return "recover_addresses=1"; }

namespace cling {
namespace {

constexpr size_t kRoom = 96 * kMiB;

char* volatile dangling;

// Leaves the process kRoom more addresses.
void limit_addresses() {
  size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const rlimit limit{pages * 4 * kKiB + kRoom, RLIM_INFINITY};
  ASSERT_EQ(setrlimit(RLIMIT_AS, &limit), 0);
}

ptrdiff_t mapping_count() {
  std::ifstream maps("/proc/self/maps");
  return std::count(std::istreambuf_iterator(maps), {}, '\n');
}

cling_pool new_pool() {
  static std::atomic<int> count = 0;
  return cling_pool_named(std::to_string(++count).c_str());
}

// A new site takes `total` bytes and frees them. False if it does not get them.
bool run_phase(size_t size, size_t total) {
  wipe_dead_frames();
  const std::vector<Hidden> objects = allocate_many(new_pool(), size, total / size);
  free_all(objects);
  return objects.size() == total / size;
}

TEST(Recovery, SitesTakeTurnsWithinALimitForEver) {
  limit_addresses();
  const auto run_phases = [] {
    for (const size_t size : {size_t{400}, 7 * kKiB, kMiB, 60 * kMiB, 30 * kKiB, 5 * kMiB})
      ASSERT_TRUE(run_phase(size, 60 * kMiB)) << size;
  };
  for (int round = 0; round < 2; ++round) run_phases();
  const ptrdiff_t mappings = mapping_count();
  const uint64_t meta_bytes = statistics().meta_bytes;
  for (int round = 0; round < 6; ++round) run_phases();
  EXPECT_LT(mapping_count(), mappings + 100);
  // The block map may gain a leaf, which has 2 MiB.
  EXPECT_LT((statistics().meta_bytes - meta_bytes) % (2 * kMiB), 512 * kKiB);
}

TEST(Recovery, NothingIsScannedWhileAddressesLast) {
  for (int phase = 0; phase < 4; ++phase) ASSERT_TRUE(run_phase(kMiB, 64 * kMiB));
  EXPECT_EQ(statistics().scans, 0U);
}

TEST(Recovery, ReallocRecoversToo) {
  limit_addresses();
  ASSERT_TRUE(run_phase(kMiB, 64 * kMiB));
  void* grown = std::realloc(allocate_many(new_pool(), 100, 1)[0].reveal(), 64 * kMiB);
  EXPECT_NE(grown, nullptr);
  std::free(grown);
}

TEST(Recovery, BlocksThatArePointedIntoStayWithTheirSite) {
  for (const size_t size : {size_t{64}, 32 * kKiB, 256 * kKiB}) {
    for (const size_t offset : {size_t{0}, size / 2, size}) {
      const cling_pool pool = new_pool();
      const std::vector<Hidden> objects = allocate_many(pool, size, 2 * kMiB / size);
      const Hidden victim = objects[objects.size() / 2];
      (victim + offset).plant(&dangling);
      free_all(objects);
      EXPECT_GT(collect(), kMiB);
      const auto owner = [&]() __attribute__((noinline)) { return cling_pool_id(victim.reveal()); };
      EXPECT_EQ(owner(), pool.id) << offset << " of " << size;
      dangling = nullptr;
      collect();
      EXPECT_EQ(owner(), 0U) << offset << " of " << size;
    }
  }
}

TEST(Recovery, ExhaustionStaysAnErrorWhilePointersRemain) {
  limit_addresses();
  const std::vector<Hidden> objects = allocate_many(new_pool(), kMiB, 64);
  std::array<void*, 64> pointers{};
  for (size_t index = 0; index < pointers.size(); ++index)
    objects.at(index).plant(&pointers[index]);
  free_all(objects);
  EXPECT_FALSE(run_phase(kMiB, 64 * kMiB));
  explicit_bzero(pointers.data(), sizeof pointers);
  EXPECT_TRUE(run_phase(kMiB, 64 * kMiB));
}

TEST(Recovery, FailedScanRecoversNothing) {
  ASSERT_TRUE(run_phase(kMiB, 16 * kMiB));
  const rlimit none{0, 0};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &none), 0);
  const uint64_t before = statistics().address_bytes;
  EXPECT_EQ(collect(), 0U);
  EXPECT_EQ(statistics().address_bytes, before);
}

TEST(Recovery, LiveObjectsSurviveWhileThreadsRecover) {
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([] {
      std::vector<Hidden> kept;
      for (size_t phase = 0; phase < 40; ++phase) {
        const size_t size = size_t{100} << (phase % 12);
        std::vector<Hidden> objects = allocate_many(new_pool(), size, kMiB / size);
        const auto middle = objects.begin() + std::ssize(objects) / 2;
        kept.push_back(*middle);
        objects.erase(middle);
        free_all(objects);
        cling_collect();
      }
      for (const Hidden object : kept) EXPECT_EQ(object.reveal()[99], 'x');
      free_all(kept);
    });
  }
  threads.clear();
  EXPECT_GT(statistics().reclaimed_bytes, 40 * kMiB);
}

}  // namespace
}  // namespace cling
