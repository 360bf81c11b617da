// Guard pages among the buckets and after big objects.
#include <malloc.h>
#include <sys/mman.h>

#include <algorithm>
#include <csetjmp>
#include <csignal>
#include <cstring>

#include "guard/old_kernel.h"
#include "hardened/support.h"

namespace {

constexpr size_t kBlock = 16 * KIB;

char* many[120'000];

std::span<char*> allocate_sorted(size_t count, size_t size) {
  const std::span objects(many, count);
  allocate_each(objects, size);
  std::ranges::sort(objects);
  return objects;
}

// Of the blocks that lie among the objects of one site.
double guard_percent_among(std::span<char*> sorted) {
  size_t guarded = 0, all = 0;
  for (size_t index = 1; index < sorted.size(); ++index) {
    const auto first = reinterpret_cast<uintptr_t>(sorted[index - 1]) / kBlock;
    const auto end = reinterpret_cast<uintptr_t>(sorted[index]) / kBlock;
    // Farther apart, they are in two reservations.
    if (end - first > 16) continue;
    all += end - first;
    for (uintptr_t block = first; block < end; ++block)
      guarded += is_readable(reinterpret_cast<void*>(block * kBlock)) ? 0 : 1;
  }
  return 100.0 * static_cast<double>(guarded) / static_cast<double>(all);
}

// Over 2,000 blocks, these bounds are more than five standard deviations wide.
void expect_guard_percent(double least, double most) {
  // A small heap has many small reservations, with guard pages between them.
  allocate_sorted(1, size_t{256} << 20);
  const double percent = guard_percent_among(allocate_sorted(32'000, 1000));
  CHECK(least <= percent && percent <= most, "%.1f%% of the blocks are guards", percent);
}

// In steps of a page, up or down.
size_t distance_to_a_fault(char* start, size_t step) {
  const auto first = reinterpret_cast<uintptr_t>(start);
  uintptr_t at = first / kPage * kPage + (step == kPage ? 0 : kPage - 1);
  while (is_readable(reinterpret_cast<void*>(at))) at += step;
  return std::max(at, first) - std::min(at, first);
}

sigjmp_buf recovery;

void handle_faults() {
  struct sigaction action = {};
  action.sa_handler = [](int) { siglongjmp(recovery, 1); };
  sigaction(SIGSEGV, &action, nullptr);
}

bool reaches_own_handler(char* address) {
  if (sigsetjmp(recovery, 1) != 0) return true;
  write_byte(address);
  return false;
}

}  // namespace

CASE_ON_BOTH_KERNELS(at_least_a_tenth_of_the_blocks_are_guards) { expect_guard_percent(10, 16); }

CASE(no_small_object_is_128_kib_from_a_guard) {
  if (!accepts_guard_regions()) skip("this needs guard regions");
  uint64_t state = 1;
  // The last rounds go past the guards that are made with mprotect.
  for (size_t round = 0; round < 400; ++round) {
    // Larger objects come between, and the newest is at the end of the heap.
    allocate(random_size(&state, 21));
    const size_t size = std::min(random_size(&state, 15), 32 * KIB - 8);
    const std::span objects(many, std::min(COUNT(many), 1 + round * round * 20 / size));
    allocate_each(objects, size);
    for (char* object : {objects.front(), objects[objects.size() / 2], objects.back()}) {
      CHECK(distance_to_a_fault(object, kPage) < 128 * KIB, "%zu bytes have no guard after", size);
      CHECK(distance_to_a_fault(object + size - 1, -kPage) < 128 * KIB, "%zu have none before",
            size);
    }
  }
}

CASE_ON_BOTH_KERNELS(object_that_has_shrunk_to_be_small_is_near_a_guard) {
  char* object = allocate(8 * MIB);
  for (size_t size = 6 * MIB; size > 20 * KIB; size = size / 4 * 3)
    object = static_cast<char*>(must(realloc(object, size)));
  CHECK(distance_to_a_fault(object, kPage) < 128 * KIB, "it has no guard after");
}

CASE_ON_BOTH_KERNELS(small_object_with_a_large_alignment_is_near_a_guard) {
  // In a small heap each would have a reservation to itself.
  allocate(256 * MIB);
  for (int count = 0; count < 20; ++count) {
    auto* object = static_cast<char*>(must(memalign(MIB, 100)));
    CHECK(distance_to_a_fault(object, kPage) < 128 * KIB, "it has no guard after");
    CHECK(distance_to_a_fault(object, -kPage) < 128 * KIB, "it has no guard before");
  }
}

CASE_ON_BOTH_KERNELS(big_object_starts_after_a_guard_page) {
  uint64_t state = 1;
  char* grown = nullptr;
  for (size_t round = 0; round < 400; ++round) {
    allocate(random_size(&state, 18));
    const size_t size = kBig + random_size(&state, 22);
    char* object = round % 8 == 0 ? static_cast<char*>(must(memalign(MIB, size))) : allocate(size);
    grown = static_cast<char*>(must(realloc(grown, kBig - 200 * KIB + round * KIB)));
    CHECK(!is_readable(object - 1), "object %zu has no guard before it", round);
    CHECK(round < 200 || !is_readable(grown - 1), "an object that has grown big has none");
  }
  char* object = allocate(MIB);
  const char* report = expect_report("cling: heap-overflow: write to a guard page at ",
                                     [&] { write_byte(object - 1); });
  expect_in(report, "1 bytes before the %zu-byte object at %p", MIB, static_cast<void*>(object));
}

CASE_ON_BOTH_KERNELS(empty_object_cannot_be_accessed) {
  const std::span objects = allocate_sorted(50'000, 0);
  CHECK(std::ranges::adjacent_find(objects) == objects.end(), "two objects have one address");
  CHECK(std::ranges::none_of(objects, is_readable), "an empty object can be read");
  CHECK(is_readable(allocate(1)), "its site's other objects cannot be read");
  for (char* object : {objects[7], static_cast<char*>(calloc(0, 8)), new char[0],
                       static_cast<char*>(realloc(nullptr, 0))}) {
    CHECK(malloc_usable_size(object) == 0, "an empty object has a size");
    const char* report =
        expect_report("cling: heap-overflow: read of ", [&] { read_byte(object); });
    expect_in(report, "0-byte object at %p", static_cast<void*>(object));
  }
  objects[0] = static_cast<char*>(paint(must(realloc(objects[0], 5)), 5, 1));
  std::ranges::for_each(objects, free);
  expect_report("cling: double-free: ", [&] { free(hide(objects[7])); });

  malloc_trim(0);
  allocate_each(objects, 0);
  CHECK(std::ranges::none_of(objects, is_readable), "an empty object can be read after reuse");
}

CASE(guard_empty_may_be_off) {
  restart_with_option("guard_empty=0");
  char* object = allocate(0);
  CHECK(is_readable(object), "an empty object cannot be read");
  expect_report("cling: heap-overflow: the canary", [&] { write_byte(object), free(object); });
}

CASE(guard_percent_may_be_raised) {
  restart_with_option("guard_percent=30");
  expect_guard_percent(24, 36);
}

CASE(guard_percent_may_be_zero) {
  restart_with_option("guard_percent=0");
  expect_guard_percent(0, 0.5);
}

CASE_ON_BOTH_KERNELS(long_read_meets_a_guard_and_names_the_nearest_object) {
  const std::span objects = allocate_sorted(8000, 1000);
  size_t last = objects.size() / 4;
  const auto next_block = [](char* it) {
    return it + kBlock - reinterpret_cast<uintptr_t>(it) % kBlock;
  };
  while (objects[last + 1] < next_block(objects[last]) || is_readable(next_block(objects[last])))
    CHECK(++last + 1 < objects.size(), "setup: no object is just before a guard");
  const char* report = expect_report("cling: heap-overflow: read of a guard page at ", [&] {
    for (char* at = objects[last];; ++at) read_byte(at);
  });
  expect_in(report, "after the 1000-byte object at %p\n", static_cast<void*>(objects[last]));

  size_t first = objects.size() / 4;
  while (is_readable(objects[first] - 1))
    CHECK(++first < objects.size(), "setup: no object is just after a guard");
  report = expect_report("cling: heap-overflow: write to a guard page at ",
                         [&] { write_byte(objects[first] - 1); });
  expect_in(report, "1 bytes before the 1000-byte object at %p",
            static_cast<void*>(objects[first]));
}

CASE_ON_BOTH_KERNELS(big_object_ends_at_a_guard_page) {
  char* grown = nullptr;
  for (const size_t size : Sizes{kBig, kBig + 1, MIB - 1, 3 * MIB, 2 * MIB, 100 * MIB}) {
    grown = static_cast<char*>(must(realloc(grown, size)));
    for (char* object : {allocate(size), grown}) {
      const size_t slack = -size % kPage;
      const char* report = expect_report("cling: heap-overflow: write to a guard page at ",
                                         [&] { write_byte(object + size + slack); });
      expect_in(report, "%zu bytes after the %zu-byte object at %p\n", slack, size,
                static_cast<void*>(object));
    }
  }
}

CASE_ON_BOTH_KERNELS(freed_big_object_faults) {
  for (const size_t size : Sizes{kBig, MIB + 1, 100 * MIB}) {
    char* object = allocate(size);
    free(object);
    for (const size_t offset : {size_t{0}, size - 1}) {
      const char* report =
          expect_report("cling: use-after-free: read of ", [&] { read_byte(object + offset); });
      expect_in(report, "%zu bytes into the freed %zu-byte object at %p\n", offset, size,
                static_cast<void*>(object));
    }
  }
}

CASE_ON_BOTH_KERNELS(big_objects_keep_their_guards_through_much_reuse) {
  uint64_t state = 1;
  for (int turn = 0; turn < 5000; ++turn) {
    const size_t size = kBig + next_random(&state) % 256 * kPage;
    char* object = allocate(size);
    write_byte(object), write_byte(object + size - 1);
    CHECK(!is_readable(object + size), "object %d has no guard page", turn);
    free(object);
    CHECK(!is_readable(hide(object)), "object %d is accessible after free", turn);
  }
}

CASE(locked_big_object_faults_once_freed) {
  char* object = allocate(kBig);
  CHECK(mlock(object, kPage) == 0, "setup: mlock failed");
  free(object);
  expect_report("cling: use-after-free: ", [&] { read_byte(object); });
}

CASE_ON_BOTH_KERNELS(program_handles_its_own_faults_and_not_ours) {
  handle_faults();
  CHECK(reaches_own_handler(nullptr), "a null pointer did not reach the handler");
  for (const size_t size : Sizes{kPage, 16 * kPage, 4 * kBig}) {
    auto* object = static_cast<char*>(must(valloc(size)));
    CHECK(mprotect(object, kPage, PROT_NONE) == 0, "setup: mprotect failed");
    CHECK(reaches_own_handler(object), "the program's own guard did not reach the handler");
  }
  expect_report("cling: heap-overflow: ", [] { reaches_own_handler(allocate(kBig) + kBig); });
}

// Only the pages of canaries are touched.
CASE_ON_BOTH_KERNELS(ten_gibibytes_stay_far_below_the_mapping_limit) {
  constexpr size_t kMedium = 200 * KIB;
  allocate_each({many, 5 * GIB / kBig}, kBig);
  const std::span objects(many, 5 * GIB / kMedium);
  allocate_each(objects, kMedium);
  CHECK(mapping_count() < 10'000, "there are %zu mappings", mapping_count());
  const auto newest = objects.last(objects.size() / 10);
  CHECK(std::ranges::count_if(newest, [](char* it) { return !is_readable(it - 1); }) >= 10,
        "the newest part of the heap has no guards");
}
