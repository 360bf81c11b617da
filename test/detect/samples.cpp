// What sample=N promises. The test that runs each case sets N.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <thread>

#include "cling.h"
#include "process_facts.h"
#include "support/case.h"

namespace {

OPAQUE void* from_first_site(size_t size) { return must(malloc(size)); }
OPAQUE void* from_second_site(size_t size) { return must(calloc(1, size)); }

bool is_revoked_by_free(void* object) {
  free(hide(object));
  return !can_read(object);
}

template <class Allocate>
void expect_one_in_100(Allocate allocate) {
  // The count has a standard deviation under 15, and the bounds are eight of those away.
  int sampled = 0;
  for (int i = 0; i < 40'000; i++) sampled += is_revoked_by_free(allocate(i)) ? 1 : 0;
  CHECK(sampled > 280 && sampled < 520, "%d of 40,000 were sampled", sampled);
}

}  // namespace

CASE(rate_for_one_size) {
  expect_one_in_100([](int) { return malloc(40); });
}

CASE(rate_for_many_sizes) {
  expect_one_in_100([](int i) { return from_first_site(1 + i % 3000); });
}

CASE(rate_off_the_fast_path) {
  expect_one_in_100([](int) { return aligned_alloc(64, 64); });
  expect_one_in_100([](int) { return malloc(40 * KIB); });
  const cling_pool pool = cling_pool_named("pool");
  expect_one_in_100([&](int) { return cling_pool_malloc(pool, 40); });
}

CASE(rate_in_short_threads) {
  int sampled = 0;
  for (int i = 0; i < 1000; i++)
    std::thread([&] {
      for (int j = 0; j < 40; j++) sampled += is_revoked_by_free(malloc(40)) ? 1 : 0;
    }).join();
  CHECK(sampled > 260 && sampled < 540, "%d of 40,000 were sampled", sampled);
}

CASE(budget_is_fixed) {
  const Usage before = usage();
  for (int i = 0; i < 30'000; i++) free(paint(from_first_site(16 + i % 9000), 16, 1));
  for (int i = 0; i < 50'000; i++) paint(from_first_site(16), 16, 1);
  const Usage now = usage();
  CHECK(now.memory < before.memory + 8 * MIB, "memory grew to %zu MiB", now.memory / MIB);
  CHECK(now.mappings < before.mappings + 200, "mappings grew to %zu", now.mappings);
  CHECK(is_revoked_by_free(from_second_site(16)), "one site has spent the budget of all");
}

CASE(address_stays_with_its_site) {
  static std::array<void*, 3000> first;
  for (void*& object : first) CHECK(is_revoked_by_free(object = from_first_site(40)), "no sample");
  std::ranges::sort(first);
  CHECK(std::ranges::adjacent_find(first) != first.end(), "setup: no address was used twice");
  for (int i = 0; i < 3000; i++) {
    void* object = from_second_site(40);
    CHECK(!std::ranges::binary_search(first, object), "%p changed its site", object);
    free(object);
  }
}

// Under a mode that scans. It takes more samples than there are addresses.
CASE(address_waits_for_a_scan) {
  void* dangling = nullptr;
  for (size_t i = 0; i < hide_size(20'000); i++) {
    void* object = from_first_site(40);
    CHECK(object != dangling, "an address came back while a pointer to it remains");
    CHECK(is_revoked_by_free(object), "sampling stopped after %zu objects", i);
    if (dangling == nullptr) dangling = hide(object);
  }
}
