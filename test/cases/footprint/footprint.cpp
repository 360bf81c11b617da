// Memory follows what is live. The workloads are those of benchmarks/footprint.

#include <sys/mman.h>

#include <cstdio>

#include "support/case.h"
#include "workload.h"

namespace {

// `peer_mib` is what the better of glibc and jemalloc takes on two cores. More cores give them more
// arenas and so more memory, which Cling does not get.
void expect_near(size_t peer_mib, const char* workload, size_t (*reading)() = peak_rss) {
  run_workload(workload);
  size_t used = reading(), limit = peer_mib * MIB * 5 / 4 + 24 * MIB;
  std::printf("%zu MiB\n", used / MIB);
  CHECK(used <= limit, "%zu MiB are resident, the limit is %zu", used / MIB, limit / MIB);
}

bool may_lock(size_t size) {
  void* probe = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_LOCKED, -1, 0);
  return probe != MAP_FAILED && munmap(probe, size) == 0;
}

}  // namespace

CASE(threads_do_not_multiply_sites) {
  expect_near(8, "churn threads=100 sites=200 min=16 max=2000 held=1 steps=10000");
}

CASE(sites_do_not_multiply_sizes) {
  expect_near(4, "churn threads=1 sites=2000 min=16 max=32768 skew=1 held=1 steps=100000");
}

CASE(threads_leave_old_sites_behind) {
  expect_near(25, "churn threads=32 sets=10 sites=20 min=16 max=1000 held=1000 steps=3000");
}

CASE(survivors_keep_only_their_pages) {
  expect_near(58, "phases mib=50 phases=10 sites=10 min=4096 keep=100");
}

CASE(locked_pages_go_back) {
  if (!may_lock(4 * GIB)) skip("this needs `ulimit -l unlimited`");
  expect_near(56, "phases mib=50 phases=6 sites=6 min=4096 lock=1");
}

CASE(threads_rebuild_one_cache_in_turn) {
  expect_near(58, "cache threads=12 mib=50 min=256 keep=50");
}

CASE(idle_workers_give_memory_back) {
  expect_near(95, "bursts threads=64 mib=5 sites=50 min=16 max=16384 skew=1", rss);
}

CASE(idle_workers_keep_little_beside_survivors) {
  expect_near(97, "bursts threads=64 mib=5 sites=50 min=16 max=16384 skew=1 keep=100", rss);
}

CASE(ended_threads_leave_only_their_objects) {
  expect_near(25,
              "short_threads threads=100 waves=40 objects=20 held=50000 sites=40 min=16 max=1000");
}

CASE(producers_reuse_what_consumers_free) {
  expect_near(55, "queue threads=6 mib=30 rounds=20 sites=100 min=16 max=30000 skew=1");
}

CASE(one_dense_table_does_not_fill_sparse_ones) {
  expect_near(7, "tables dense=4 count=100 mib=16 stride=2048");
}

CASE(generated_code_has_many_calls) { expect_near(9, "generated calls=500000 min=48"); }

CASE(sizes_drift_upward) { expect_near(49, "drift min=16 max=100000 held=500 steps=5000"); }

CASE(realloc_never_holds_both_copies) { expect_near(131, "regrow from=128 to=192"); }
