// What becomes of a freed object.
#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <set>

#include "guard/old_kernel.h"
#include "quarantine/dangling.h"

extern "C" const char* cling_default_options() { return "mode=quarantine"; }

namespace cling {
namespace {

using enum Victim::Neighbours;

const testing::KilledBySignal kAborted(SIGABRT);

char* volatile dangling;

size_t resident_bytes(const std::vector<Hidden>& objects) {
  std::set<Hidden> pages;
  for (const Hidden object : objects) {
    void* page = pointer_to(align_down(address_of(object.reveal()), 4 * kKiB));
    unsigned char state = 0;
    EXPECT_EQ(mincore(page, 1, &state), 0);
    // Some kernels count a guard region as in memory.
    if ((state & 1) != 0 && access(static_cast<char*>(page), F_OK) != 0 && errno != EFAULT)
      pages.emplace(page);
  }
  return pages.size() * 4 * kKiB;
}

void churn(cling_pool pool, size_t size, size_t total) {
  for (size_t done = 0; done < total; done += size) std::free(cling_pool_malloc(pool, size));
}

TEST(Quarantine, FreedObjectReadsAsZero) {
  for (const size_t size : {size_t{1}, size_t{40}, 3 * kKiB, 20 * kKiB, 100 * kKiB}) {
    // A dead block may be revoked, so the kernel does the reading.
    dangling = static_cast<char*>(std::memset(std::malloc(size), 'x', size));
    std::free(dangling);
    const int file = memfd_create("copy", 0);
    if (write(file, dangling, size) < 0) {
      EXPECT_EQ(errno, EFAULT);
      EXPECT_GT(size, 16 * kKiB);
    } else {
      EXPECT_EQ(std::count(dangling, dangling + size, 0), static_cast<ptrdiff_t>(size));
    }
    close(file);
  }
}

TEST(Quarantine, NoAddressComesBackBeforeAScan) {
  const cling_pool pool = cling_pool_named("before a scan");
  const std::vector<Hidden> first = allocate_many(pool, 64, 1000);
  collect();
  const uint64_t scans = statistics().scans;
  free_all(first);
  for (const Hidden object : allocate_many(pool, 64, 2000))
    ASSERT_EQ(std::ranges::count(first, object), 0);
  EXPECT_EQ(statistics().scans, scans);
}

TEST(Quarantine, AddressReturnsOnlyToItsOwnPool) {
  for (const size_t size : {size_t{64}, 256 * kKiB}) {
    Victim victim(size);
    victim.free();
    collect();
    malloc_trim(0);
    for (const Hidden object : allocate_many(cling_pool_named("other"), size, 8 * kMiB / size))
      ASSERT_NE(object, victim.address);
    EXPECT_TRUE(victim.comes_back());
  }
}

TEST(Quarantine, PinnedSlotDoesNotHoldBackItsNeighbours) {
  Victim victim(64, kLive);
  // Slots have 80 bytes, and the next one is live.
  (victim.address + 160).plant(&dangling);
  victim.free();
  EXPECT_TRUE(victim.comes_back());
}

TEST(Quarantine, PointerPastALiveObjectDoesNotPinTheNext) {
  Victim victim(64, kLive);
  (victim.address + -16).plant(&dangling);
  victim.free();
  EXPECT_TRUE(victim.comes_back());
}

TEST(Quarantine, ReallocRetiresTheOldObject) {
  const cling_pool pool = cling_pool_named("realloc");
  dangling = static_cast<char*>(std::memset(cling_pool_malloc(pool, 64), 'x', 64));
  char* grown = static_cast<char*>(std::realloc(dangling, 4000));
  EXPECT_EQ(std::count(grown, grown + 64, 'x'), 64);
  EXPECT_EQ(std::count(dangling, dangling + 64, 0), 64);
  collect();
  EXPECT_EQ(std::ranges::count(allocate_many(pool, 64, 1000), Hidden(dangling)), 0);
  std::free(grown);
}

TEST(Quarantine, DoubleFreeIsCaughtWhileAPointerRemains) {
  for (const size_t size : {size_t{64}, 20 * kKiB, 2 * kMiB}) {
    Victim victim(size);
    victim.address.plant(&dangling);
    victim.free();
    churn(victim.pool, size, 16 * kMiB);
    collect();
    allocate_many(victim.pool, size, 4 * kMiB / size);
    EXPECT_EXIT(std::free(dangling), kAborted, "^cling: double-free");
    EXPECT_EXIT(dangling = static_cast<char*>(std::realloc(dangling, 1)), kAborted,
                "^cling: double-free");
  }
}

void expect_faults_in_dead_blocks() {
  for (const size_t size : {size_t{64}, 20 * kKiB, 256 * kKiB}) {
    Victim victim(size);
    victim.address.plant(&dangling);
    victim.free();
    collect();
    EXPECT_EXIT(_exit(dangling[8]), kAborted,
                "^cling: use-after-free: read of 0x[0-9a-f]+, 8 bytes into the freed");
    EXPECT_EXIT(dangling[0] = 1, kAborted, "^cling: use-after-free: write to");
    dangling = nullptr;
    EXPECT_TRUE(victim.comes_back());
  }
}

TEST(Quarantine, DeadBlockFaultsWithAReport) { expect_faults_in_dead_blocks(); }

TEST(Quarantine, DeadBlockFaultsWithoutGuardRegions) {
  ASSERT_TRUE(refuse_guard_regions());
  expect_faults_in_dead_blocks();
}

TEST(Quarantine, LargeObjectFaultsAtOnce) {
  dangling = static_cast<char*>(std::malloc(kMiB));
  std::free(dangling);
  EXPECT_EXIT(dangling[kMiB - 1] = 1, kAborted, "^cling: use-after-free");
}

TEST(Quarantine, PointersPinAddressesAndNotMemory) {
  constexpr size_t kCount = 32 * kKiB;
  const std::vector<Hidden> objects = allocate_many(cling_pool_named("pinned"), 1000, kCount);
  std::vector<void*> pointers(kCount);
  for (size_t index = 0; index < kCount; ++index) objects[index].plant(&pointers[index]);
  EXPECT_GT(resident_bytes(objects), 30 * kMiB);
  free_all(objects);
  EXPECT_LT(collect(), kMiB);
  EXPECT_GE(statistics().pinned_bytes, kCount * 1000);
  EXPECT_LT(resident_bytes(objects), kMiB);

  explicit_bzero(pointers.data(), kCount * sizeof(void*));
  const cling_stats before = statistics();
  const size_t reclaimed = collect();
  const cling_stats after = statistics();
  EXPECT_GT(reclaimed, 30 * kMiB);
  EXPECT_LT(after.pinned_bytes, kMiB);
  EXPECT_EQ(after.reclaimed_bytes - before.reclaimed_bytes, reclaimed);
  EXPECT_EQ(after.scans, before.scans + 1);
  EXPECT_GT(after.scanned_bytes, before.scanned_bytes);
  EXPECT_GT(after.total_pause_nanoseconds, before.total_pause_nanoseconds);
  EXPECT_GE(after.longest_pause_nanoseconds,
            after.total_pause_nanoseconds - before.total_pause_nanoseconds);
}

TEST(Quarantine, RetiredObjectsAreNotCountedAsLive) {
  const std::vector<Hidden> objects = allocate_many(cling_pool_named("census"), 100, 1000);
  const uint64_t before = statistics().live_objects;
  free_all(objects);
  EXPECT_EQ(before - statistics().live_objects, objects.size());
}

TEST(Quarantine, ScansStartByThemselves) {
  for (const size_t size : {size_t{500}, 100 * kKiB, 2 * kMiB})
    churn(cling_pool_named("churn"), size, 400 * kMiB);
  EXPECT_LT(statistics().address_bytes, 100 * kMiB);
}

TEST(Quarantine, FailedScanReclaimsNothingAndStillReturnsPages) {
  Victim victim(64);
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit none{0, limit.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &none), 0);
  victim.free();
  EXPECT_FALSE(victim.comes_back());
  const std::vector<Hidden> objects = allocate_many(cling_pool_named("unscanned"), 1000, 32 * kKiB);
  free_all(objects);
  EXPECT_LT(resident_bytes(objects), kMiB);
  EXPECT_EQ(statistics().failed_scans, statistics().scans);
  EXPECT_EQ(statistics().reclaimed_bytes, 0U);
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
  EXPECT_TRUE(victim.comes_back());
}

TEST(Quarantine, ChildOfAForkKeepsAndEndsAQuarantine) {
  Victim victim(64);
  victim.address.plant(&dangling);
  victim.free();
  collect();
  const auto in_child = [&] {
    const bool is_kept = !victim.comes_back();
    dangling = nullptr;
    _exit(is_kept && victim.comes_back() ? 0 : 1);
  };
  EXPECT_EXIT(in_child(), testing::ExitedWithCode(0), "");
  EXPECT_FALSE(victim.comes_back());
}

}  // namespace
}  // namespace cling
