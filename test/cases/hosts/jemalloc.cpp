// A program that calls jemalloc's functions beside malloc and free.
#include <malloc.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <string>

#include "hosts/other_allocators.h"
#include "isolation/waves.h"
#include "process/work.h"

namespace {

OPAQUE void* checked_mallocx(size_t size, int flags) { return must(mallocx(size, flags)); }

template <class Value = size_t>
Value read(const char* name) {
  Value value{};
  size_t size = sizeof value;
  CHECK(mallctl(name, &value, &size, nullptr, 0) == 0, "cannot read %s", name);
  return value;
}

size_t allocated_now() {
  uint64_t epoch = 1;
  CHECK(mallctl("epoch", nullptr, nullptr, &epoch, sizeof epoch) == 0, "cannot start an epoch");
  return read("stats.allocated");
}

void expect_growth(size_t count, size_t size, size_t tolerance) {
  const size_t before = allocated_now();
  for (size_t i = 0; i < count; i++) must(malloc(size));
  CHECK(read("stats.allocated") == before, "the figures changed within an epoch");
  const size_t growth = allocated_now() - before;
  CHECK(growth + tolerance > count * size && growth < count * size + tolerance,
        "%zu bytes counted as %zu", count * size, growth);
}

}  // namespace

CASE(mallocx_aligns_and_zeroes) {
  for (int shift : {0, 3, 4, 5, 8, 12, 14, 16, 21})
    for (size_t size = 1; size < 3 * MIB; size = size * 5 / 2 + 1)
      // The later objects get the memory of the earlier ones.
      for (int other : {0, kNoCache, kFirstArena}) {
        void* p = must(mallocx(size, shift | kZero | other));
        const size_t usable = sallocx(p, 0);
        CHECK(is_aligned(p, size_t{1} << shift), "%p is not aligned to 2^%d", p, shift);
        CHECK(usable == malloc_usable_size(p) && is_zero(p, usable), "%zu bytes are dirty", size);
        CHECK(size <= nallocx(size, shift) && nallocx(size, shift) <= usable,
              "nallocx is wrong for %zu bytes", size);
        free(paint(p, usable, 1));
      }
}

CASE(rallocx_keeps_contents_and_zeroes_the_rest) {
  uint64_t random = 1;
  for (int round = 0; round < 60; round++) {
    void* p = must(malloc(1));
    for (int step = 0; step < 20; step++) {
      const size_t old = sallocx(p, 0), size = random_size(&random, 20);
      const int shift = round % 2 == 0 ? 0 : int(next_random(&random) % 17);
      p = must(rallocx(paint(p, old, step), size, shift | kZero));
      const size_t usable = sallocx(p, 0);
      CHECK(is_aligned(p, size_t{1} << shift) && usable >= size &&
                is_painted(p, std::min(old, size), step),
            "from %zu to %zu bytes, at 2^%d", old, size, shift);
      CHECK(usable <= old || is_zero(static_cast<char*>(p) + old, usable - old),
            "from %zu to %zu bytes, the new ones are dirty", old, size);
    }
    sdallocx(p, sallocx(p, 0), 0);
  }
}

CASE(xallocx_tells_the_real_size) {
  for (size_t size : kSizes) {
    void* p = paint(must(malloc(size)), size, 1);
    CHECK(xallocx(p, size, 0, 0) >= size, "an object of %zu bytes lost room", size);
    const size_t real = xallocx(p, 2 * size, size, 0);
    CHECK(real == sallocx(p, 0) && is_painted(p, size, 1), "the size is not %zu", real);
    dallocx(paint(p, real, 2), 0);
  }
}

CASE(allocx_refuses_the_impossible) {
  void* p = paint(must(mallocx(100, 0)), 100, 1);
  for (int flags : {0, kZero, 12})
    CHECK(!mallocx(SIZE_MAX, flags) && !rallocx(p, SIZE_MAX, flags) && !nallocx(SIZE_MAX, flags),
          "a size was accepted with flags %#x", flags);
  CHECK(!mallocx(1, 63) && !rallocx(p, 1, 63) && !nallocx(1, 63), "an alignment was accepted");
  CHECK(is_painted(p, 100, 1), "a failed rallocx did damage");
}

CASE(mallocx_sites_stay_apart) { EXPECT_APART(mallocx(size, 0)); }
CASE(mallocx_sites_with_flags_stay_apart) { EXPECT_APART(mallocx(size, 6 | kZero)); }
CASE(mallocx_wrapper_is_seen_through) { EXPECT_APART(checked_mallocx(size, i % 2 * kZero)); }
CASE(rallocx_keeps_the_site) { EXPECT_APART(rallocx(malloc(8), size, 7)); }

CASE(mallctl_counts_what_is_allocated) {
  expect_growth(10 * KIB, KIB, 2 * MIB);
  // Big objects do not blur small changes.
  for (size_t size = MIB; size <= 512 * MIB; size *= 2) must(malloc(size));
  expect_growth(100, KIB, 20 * KIB);
  CHECK(read("stats.allocated") <= read("stats.active") &&
            read("stats.active") <= read("stats.resident"),
        "the figures are out of order");
}

CASE(mallctl_purges) {
  static void* objects[4000];
  for (void*& p : objects) p = memset(must(malloc(4000)), 1, 4000);
  const size_t before = rss();
  for (void* p : objects) free(p);
  char name[32];
  snprintf(name, sizeof name, "arena.%u.purge", read<unsigned>("arenas.narenas"));
  CHECK(mallctl(name, nullptr, nullptr, nullptr, 0) == 0, "%s failed", name);
  CHECK(rss() + 8 * MIB < before, "the RSS went from %zu to %zu KiB", before / KIB, rss() / KIB);
}

CASE(mallctl_works_beside_busy_threads) {
  const Crowd crowd;
  for (int i = 0; i < 500; i++) {
    CHECK(allocated_now() < GIB, "%zu bytes are counted", read("stats.allocated"));
    if (i % 50 == 0) CHECK(mallctl("arena.0.decay", nullptr, nullptr, nullptr, 0) == 0, "no decay");
  }
}

CASE(mallctl_has_what_redis_8_insists_on) {
  const std::string arena = "stats.arenas." + std::to_string(read<unsigned>("arenas.create"));
  for (const char* figure : {".pactive", ".pmuzzy", ".small.allocated", ".large.allocated"})
    CHECK(read((arena + figure).c_str()) == 0, "a new arena has %s", figure);
  CHECK(read("arenas.page") == size_t(getpagesize()) && read<unsigned>("arenas.nbins") == 0,
        "pages and bins");
  const int cache = int(read<unsigned>("tcache.create") + 2) << 8;
  dallocx(must(mallocx(100, cache | kFirstArena)), cache);
}

CASE(mallctl_rejects_what_it_does_not_know) {
  size_t value = 0, size = sizeof value, parts[8], length = COUNT(parts);
  for (const char* name : {"", ".", "epoch.", "stats.allocate", "stats.allocated.0", "version",
                           "arena.*.purge", "arena.x.purge", "thread.allocatedp", "1.2.3.4.5.6.7"})
    CHECK(mallctl(name, &value, &size, nullptr, 0) == ENOENT &&
              mallctlnametomib(name, parts, &length) == ENOENT,
          "'%s' is known", name);
  CHECK(mallctl("stats", &value, &size, nullptr, 0) == ENOENT, "the start of a name has a value");
  CHECK(mallctl("stats.active", nullptr, nullptr, &value, size) == EPERM, "a figure was written");
  size = 2;
  CHECK(mallctl("stats.active", &value, &size, nullptr, 0) == EINVAL && value <= UINT16_MAX,
        "a short buffer was accepted");
}

CASE(mallctl_takes_translated_names) {
  size_t value = 0, size = sizeof value, parts[8], length = COUNT(parts);
  CHECK(mallctlnametomib("stats.allocated", parts, &length) == 0 && length == 2 &&
            mallctlbymib(parts, length, &value, &size, nullptr, 0) == 0 &&
            value == read("stats.allocated"),
        "stats.allocated");
  length = COUNT(parts);
  CHECK(mallctlnametomib("arena.0.purge", parts, &length) == 0 && length == 3, "arena.0.purge");
  parts[1] = 4096;
  CHECK(mallctlbymib(parts, length, nullptr, nullptr, nullptr, 0) == 0, "cannot change an index");
}

CASE(malloc_stats_print_may_allocate_as_it_writes) {
  const auto append = [](void* to, const char* text) { *static_cast<std::string*>(to) += text; };
  std::string text, json;
  malloc_stats_print(append, &text, nullptr);
  malloc_stats_print(append, &json, "Jg");
  CHECK(text.find("live bytes") != std::string::npos, "the text is %s", text.c_str());
  CHECK(json.starts_with("{\"") && json.ends_with("}}\n"), "the JSON is %s", json.c_str());
}
