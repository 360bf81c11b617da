// A program that calls tcmalloc's functions beside malloc and free.
#include <unistd.h>

#include <cerrno>

#include "hosts/other_allocators.h"
#include "isolation/waves.h"
#include "process/work.h"

namespace {

constexpr std::align_val_t kAlignment{256};

int handler_calls;

void give_up_at_second_call() {
  if (++handler_calls == 2) throw std::bad_alloc();
}

template <class Allocate>
void expect_failure(int calls, bool should_throw, Allocate allocate) {
  handler_calls = 0;
  bool has_thrown = false;
  try {
    CHECK(!allocate(SIZE_MAX / 2), "an impossible size was accepted");
  } catch (const std::bad_alloc&) {
    has_thrown = true;
  }
  CHECK(handler_calls == calls && has_thrown == should_throw, "%d handler calls, not %d; threw: %d",
        handler_calls, calls, has_thrown);
}

void* aligned(void* p, size_t alignment) {
  CHECK(is_aligned(p, alignment), "%p is not aligned to %zu", p, alignment);
  return p;
}

void* by_posix_memalign(size_t size) {
  void* p = nullptr;
  CHECK(tc_posix_memalign(&p, 24, size) == EINVAL && tc_posix_memalign(&p, 128, size) == 0,
        "tc_posix_memalign");
  return aligned(p, 128);
}

}  // namespace

CASE(tc_objects_may_go_to_free) {
  exercise(tc_malloc);
  exercise(tc_malloc_skip_new_handler);
  exercise(tc_new);
  exercise(by_posix_memalign);
  exercise([](size_t size) { return tc_newarray_nothrow(size, std::nothrow); });
  exercise([](size_t size) { return aligned(tc_new_aligned(size, kAlignment), 256); });
  exercise([](size_t size) { return aligned(tc_memalign(64 * KIB, size), 64 * KIB); });
  exercise([](size_t size) { return aligned(tc_valloc(size), getpagesize()); });
  CHECK(tc_malloc_size(must(tc_pvalloc(1))) >= size_t(getpagesize()),
        "tc_pvalloc gave less than a page");
}

CASE(tc_functions_take_any_object) {
  for (size_t size : kSizes) {
    void* p = must(tc_realloc(paint(must(malloc(size)), size, 1), 3 * size));
    CHECK(is_painted(p, size, 1) && tc_malloc_size(p) >= tc_nallocx(3 * size, 0) &&
              tc_nallocx(3 * size, 0) >= 3 * size,
          "tc_realloc of %zu bytes", size);
    tc_free(p);
    tc_delete_sized(operator new(size), size);
  }
  tc_free(nullptr);
  CHECK(tc_malloc_size(nullptr) == 0, "null has a size");
}

CASE(tc_calloc_zeroes) {
  for (size_t i = 0; i < 100; i++) {
    const size_t size = kSizes[i % COUNT(kSizes)];
    void* p = must(tc_calloc(size, 2));
    CHECK(is_zero(p, 2 * size), "%zu bytes are dirty", 2 * size);
    free(paint(p, 2 * size, 1));
  }
  CHECK(!tc_calloc(SIZE_MAX / 2 + 2, 2) && errno == ENOMEM, "an overflow was accepted");
}

CASE(tc_functions_call_the_new_handler) {
  std::set_new_handler(give_up_at_second_call);
  expect_failure(2, true, tc_new);
  expect_failure(2, true, [](size_t size) { return tc_new_aligned(size, kAlignment); });
  expect_failure(2, false, [](size_t size) { return tc_newarray_nothrow(size, std::nothrow); });
  expect_failure(
      2, false, [](size_t size) { return tc_new_aligned_nothrow(size, kAlignment, std::nothrow); });
  expect_failure(0, false, tc_malloc);
  CHECK(tc_set_new_mode(1) == 0, "the mode was on");
  expect_failure(2, false, tc_malloc);
  expect_failure(2, false, [](size_t size) { return tc_realloc(malloc(1), size); });
  expect_failure(0, false, tc_malloc_skip_new_handler);
}

CASE(tc_malloc_sites_stay_apart) { EXPECT_APART(tc_malloc(size)); }
CASE(tc_calloc_sites_stay_apart) { EXPECT_APART(tc_calloc(1, size)); }
CASE(tc_realloc_sites_stay_apart) { EXPECT_APART(tc_realloc(nullptr, size)); }
CASE(tc_memalign_sites_stay_apart) { EXPECT_APART(tc_memalign(64, size)); }
CASE(tc_new_sites_stay_apart) { EXPECT_APART(tc_new(size)); }
CASE(tc_new_aligned_sites_stay_apart) { EXPECT_APART(tc_new_aligned(size, kAlignment)); }
