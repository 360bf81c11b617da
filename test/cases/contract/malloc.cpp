// The glibc malloc contract, as real programs rely on it.
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <set>
#include <string>
#include <vector>

#include "support/case.h"

namespace {

constexpr size_t kImpossible[] = {SIZE_MAX,
                                  SIZE_MAX - 1,
                                  SIZE_MAX - 15,
                                  SIZE_MAX - 4095,
                                  SIZE_MAX - 16 * KIB,
                                  SIZE_MAX - 64 * MIB,
                                  SIZE_MAX / 2 + 1,
                                  SIZE_MAX / 2,
                                  size_t{1} << 62,
                                  (size_t{1} << 56) + 16};
constexpr size_t kTypical[] = {1, 24, 100, 1000, 4 * KIB, 9000, 70 * KIB, 300 * KIB, 3 * MIB};
constexpr size_t kOverflowing[][2] = {{SIZE_MAX, 2},
                                      {2, SIZE_MAX / 2 + 9},
                                      {SIZE_MAX, SIZE_MAX},
                                      {size_t{1} << 32, size_t{1} << 32},
                                      {(size_t{1} << 60) + 1, 16}};

// Ascending sizes just below, at and just above every plausible size-class boundary.
std::vector<size_t> boundary_sizes(size_t limit) {
  std::vector<size_t> sizes;
  for (size_t power = 8; power < limit; power *= 2) {
    size_t step = std::max<size_t>(8, power / (power < MIB ? 16 : 4));
    for (size_t size = power; size < 2 * power; size += step)
      sizes.insert(sizes.end(), {size - 1, size, size + 1});
  }
  return sizes;
}

template <class Call>
void expect_enomem(const char* name, size_t size, Call call) {
  errno = 0;
  CHECK(!hide(call(hide_size(size))), "%s of %#zx bytes succeeded", name, size);
  CHECK(errno == ENOMEM, "%s of %#zx bytes left errno at %d", name, size, errno);
}

// Several blocks are live at once, so that a lucky first address proves nothing.
template <class Call>
void expect_aligned(size_t alignment, size_t size, Call call) {
  void* blocks[3];
  size_t edge = std::min(size, 4 * KIB);
  for (void*& p : blocks) {
    p = hide(call(alignment, size));
    CHECK(p && is_aligned(p, alignment), "%zu bytes aligned to %zu: got %p", size, alignment, p);
    CHECK(malloc_usable_size(p) >= size, "%zu bytes aligned to %zu: too small", size, alignment);
    paint(static_cast<char*>(p) + size - edge, edge, uintptr_t(p));
  }
  for (void* p : blocks) {
    CHECK(is_painted(static_cast<char*>(p) + size - edge, edge, uintptr_t(p)),
          "blocks of %zu bytes aligned to %zu overlap", size, alignment);
    free(p);
  }
}

template <class Call>
void expect_every_alignment(Call call) {
  for (size_t alignment = 8; alignment <= 64 * MIB; alignment *= 2)
    for (size_t size : {size_t{1}, size_t{100}, alignment, alignment + 1, 3 * alignment})
      expect_aligned(alignment, size, call);
}

void* posix_aligned(size_t alignment, size_t size) {
  void* p = nullptr;
  return posix_memalign(&p, alignment, size) == 0 ? p : nullptr;
}

void expect_realloc_keeps_contents(const std::vector<size_t>& sizes) {
  void* p = nullptr;
  size_t held = 0;
  for (size_t size : sizes) {
    p = must(realloc(p, size));
    CHECK(is_painted(p, std::min(held, size), held), "lost from %zu to %zu bytes", held, size);
    paint(p, size, held = size);
  }
  free(p);
}

}  // namespace

// malloc and free

CASE(malloc_zero) {
  std::set<void*> blocks;
  for (int i = 0; i < 100; i++)
    for (void* p : {malloc(0), calloc(0, 8), calloc(8, 0), realloc(hide(nullptr), 0)})
      CHECK(hide(p) && blocks.insert(p).second, "an empty block is null or not unique");
  for (void* p : blocks) free(p);
}

CASE(malloc_aligns_to_16) {
  for (size_t size : boundary_sizes(4 * MIB))
    if (size >= 16) expect_aligned(16, size, [](size_t, size_t n) { return malloc(n); });
}

CASE(malloc_aligns_tiny_blocks_to_16) {
  for (size_t size = 1; size < 16; size++)
    expect_aligned(16, size, [](size_t, size_t n) { return malloc(n); });
}

CASE(malloc_impossible_sizes) {
  for (size_t size : kImpossible) expect_enomem("malloc", size, malloc);
  free(must(malloc(100)));
}

CASE(free_keeps_errno) {
  std::vector<void*> blocks{nullptr};
  for (size_t size : boundary_sizes(16 * MIB)) blocks.push_back(must(malloc(size)));
  for (void* p : blocks) {
    errno = EDOM;
    free(hide(p));
    CHECK(errno == EDOM, "free changed errno to %d", errno);
  }
}

CASE(success_keeps_errno) {
  for (size_t size : boundary_sizes(MIB)) {
    errno = EDOM;
    void* blocks[] = {must(realloc(must(malloc(size)), 2 * size)), must(calloc(1, size))};
    CHECK(errno == EDOM, "allocating %zu bytes changed errno to %d", size, errno);
    for (void* p : blocks) free(p);
  }
}

CASE(usable_size_is_writable) {
  CHECK(malloc_usable_size(hide(nullptr)) == 0, "null has a usable size");
  for (size_t size : boundary_sizes(MIB)) {
    void* blocks[4];
    for (void*& p : blocks) {
      p = must(malloc(size));
      CHECK(malloc_usable_size(p) >= size, "usable size is below %zu", size);
      paint(p, malloc_usable_size(p), uintptr_t(p));
    }
    for (void* p : blocks) {
      CHECK(is_painted(p, malloc_usable_size(p), uintptr_t(p)), "%zu bytes: overlap", size);
      free(p);
    }
  }
}

CASE(libc_allocations_can_be_freed) {
  char* text = nullptr;
  CHECK(asprintf(&text, "%5000d", 7) == 5000, "asprintf failed");
  for (char* p :
       {text, strdup(text), strndup(text, 9), getcwd(nullptr, 0), realpath(".", nullptr)}) {
    std::string copy = static_cast<char*>(must(p));
    p = static_cast<char*>(must(realloc(p, 100 * KIB)));
    CHECK(copy == p, "realloc damaged a string from libc");
    free(p);
  }
}

// calloc

CASE(calloc_zeroes_dirty_memory) {
  for (size_t size : kTypical) {
    std::vector<void*> blocks(std::clamp<size_t>(8 * MIB / size, 4, 2000));
    for (int round = 0; round < 6; round++) {
      for (void*& p : blocks) {
        p = must(round == 0 ? malloc(size) : calloc(size, 1));
        CHECK(round == 0 || is_zero(p, size), "calloc of %zu bytes is dirty", size);
        memset(p, 0xff, malloc_usable_size(p));
      }
      for (void* p : blocks) free(p);
    }
  }
}

// madvise cannot discard locked pages, so "given back" does not always mean "zero".
CASE(calloc_zeroes_locked_memory) {
  for (size_t size : {40 * KIB, MIB, 40 * MIB})
    for (int round = 0; round < 4; round++) {
      void* p = must(calloc(1, size));
      CHECK(is_zero(p, size), "calloc of %zu bytes is dirty", size);
      munlockall();
      memset(p, 0xff, 40 * KIB);
      CHECK(mlock(p, 32 * KIB) == 0, "setup: cannot lock 32 KiB");
      errno = EDOM;
      free(p);
      CHECK(errno == EDOM, "free of a locked block changed errno to %d", errno);
    }
}

CASE(calloc_overflow) {
  for (auto& [count, size] : kOverflowing)
    expect_enomem("overflowing calloc", size,
                  [count = count](size_t n) { return calloc(count, n); });
  for (size_t size : kImpossible)
    expect_enomem("calloc", size, [](size_t n) { return calloc(1, n); });
}

// realloc

CASE(realloc_to_zero_frees) {
  for (int i = 0; i < 64 * 1024; i++) {
    void* p = must(malloc(4 * KIB));
    touch_pages(p, 4 * KIB);
    CHECK(!hide(realloc(p, hide_size(0))), "realloc(p, 0) did not return null");
  }
  CHECK(rss() < 128 * MIB, "realloc(p, 0) does not free");
}

CASE(realloc_grows_across_boundaries) { expect_realloc_keeps_contents(boundary_sizes(16 * MIB)); }

CASE(realloc_shrinks_across_boundaries) {
  std::vector<size_t> sizes = boundary_sizes(16 * MIB);
  expect_realloc_keeps_contents({sizes.rbegin(), sizes.rend()});
}

CASE(realloc_jumps_between_sizes) {
  std::vector<size_t> sizes;
  for (size_t from : kTypical)
    for (size_t to : kTypical) sizes.insert(sizes.end(), {from, to});
  sizes.insert(sizes.end(), {40 * MIB, 1, 40 * MIB, 70 * MIB, 33 * MIB});
  expect_realloc_keeps_contents(sizes);
}

CASE(realloc_keeps_usable_bytes) {
  for (size_t size : boundary_sizes(MIB)) {
    void* p = must(malloc(size));
    size_t usable = malloc_usable_size(p);
    p = must(realloc(paint(p, usable, size), 3 * usable));
    CHECK(is_painted(p, usable, size), "lost the slack of a %zu-byte block", size);
    free(p);
  }
}

CASE(realloc_of_aligned_blocks) {
  for (size_t alignment = 32; alignment <= 4 * MIB; alignment *= 2)
    for (size_t size : {size_t{10}, size_t{6000}, 300 * KIB}) {
      void* p = must(realloc(paint(must(memalign(alignment, 5000)), 5000, 1), size));
      CHECK(is_painted(p, std::min<size_t>(size, 5000), 1), "lost at alignment %zu", alignment);
      free(paint(p, size, 2));
    }
}

CASE(realloc_failure_keeps_block) {
  for (size_t size : kTypical) {
    void* p = paint(must(malloc(size)), size, 1);
    for (size_t huge : kImpossible)
      expect_enomem("realloc", huge, [p](size_t n) { return realloc(hide(p), n); });
    void* other = paint(must(malloc(size)), size, 2);
    CHECK(is_painted(p, size, 1), "a failed realloc damaged a %zu-byte block", size);
    free(p), free(other);
  }
}

CASE(reallocarray_resizes_and_checks_overflow) {
  void* p = paint(must(reallocarray(nullptr, 10, 12)), 120, 1);
  for (auto& [count, size] : kOverflowing)
    expect_enomem("overflowing reallocarray", size,
                  [p, count = count](size_t n) { return reallocarray(hide(p), count, n); });
  p = must(reallocarray(p, 1000, 12));
  CHECK(is_painted(p, 120, 1) && malloc_usable_size(p) >= 12000, "wrong contents or size");
  free(p);
}

// Aligned allocation

CASE(posix_memalign_alignments) { expect_every_alignment(posix_aligned); }
CASE(aligned_alloc_alignments) { expect_every_alignment(aligned_alloc); }
CASE(memalign_alignments) { expect_every_alignment(memalign); }

CASE(valloc_aligns_to_page) {
  for (size_t size : kTypical)
    expect_aligned(getpagesize(), size, [](size_t, size_t n) { return valloc(n); });
}

CASE(pvalloc_rounds_to_page) {
  size_t page = getpagesize();
  for (size_t size : kTypical)
    expect_aligned(page, (size + page - 1) / page * page,
                   [size](size_t, size_t) { return pvalloc(size); });
}

CASE(aligned_zero_size) {
  for (size_t alignment : {size_t{8}, size_t{64}, 4 * KIB, MIB})
    for (auto call : {posix_aligned, +[](size_t a, size_t n) { return memalign(a, n); }})
      expect_aligned(alignment, 0, call);
}

CASE(posix_memalign_bad_alignment) {
  for (size_t alignment : {0ul, 1ul, 2ul, 4ul, 12ul, 24ul, 4097ul, 3 * MIB, SIZE_MAX}) {
    void* p = &p;
    int error = posix_memalign(&p, hide_size(alignment), 100);
    CHECK(error == EINVAL, "alignment %zu returned %d", alignment, error);
    CHECK(hide(p) == &p, "alignment %zu changed the out pointer", alignment);
  }
}

CASE(memalign_rounds_bad_alignment_up) {
  const size_t rounded[][2] = {{0, 8}, {1, 8}, {3, 8}, {24, 32}, {100, 128}, {5000, 8192}};
  for (auto& [asked, given] : rounded)
    expect_aligned(given, 100, [asked = asked](size_t, size_t n) { return memalign(asked, n); });
  errno = 0;
  CHECK(!hide(memalign(hide_size(SIZE_MAX), 1)) && errno == EINVAL, "SIZE_MAX is not EINVAL");
}

// glibc rounds up before 2.38 and refuses since; either is fine.
CASE(aligned_alloc_bad_alignment) {
  const size_t rounded[][2] = {{0, 8}, {3, 8}, {24, 32}, {5000, 8192}};
  for (auto& [asked, given] : rounded) {
    errno = 0;
    void* p = hide(aligned_alloc(hide_size(asked), 120));
    CHECK(p ? is_aligned(p, given) : errno == EINVAL, "alignment %zu: %p, errno %d", asked, p,
          errno);
    free(p);
  }
}

CASE(aligned_impossible_sizes) {
  for (size_t size : kImpossible) {
    for (size_t alignment : {size_t{16}, 4 * KIB, 64 * MIB}) {
      void* p = nullptr;
      CHECK(posix_memalign(&p, alignment, hide_size(size)) == ENOMEM && !hide(p),
            "posix_memalign of %#zx bytes is not ENOMEM", size);
      expect_enomem("memalign", size, [=](size_t n) { return memalign(alignment, n); });
      expect_enomem("aligned_alloc", size / alignment * alignment,
                    [=](size_t n) { return aligned_alloc(alignment, n); });
    }
    expect_enomem("valloc", size, valloc);
    expect_enomem("pvalloc", size, pvalloc);
  }
  for (size_t alignment : {size_t{1} << 56, size_t{1} << 63})
    CHECK(!posix_aligned(alignment, 1), "alignment %#zx succeeded", alignment);
}

// Statistics and tuning

CASE(extras_do_not_crash) {
  void* p = paint(must(malloc(5000)), 5000, 1);
  struct mallinfo2 info = mallinfo2();
  hide(&info);
  for (int option : {M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD, M_ARENA_MAX, 12345})
    mallopt(option, 64 * 1024);
  for (size_t pad : {size_t{0}, MIB, SIZE_MAX}) malloc_trim(pad);

  char* text = nullptr;
  size_t length = 0;
  FILE* stream = open_memstream(&text, &length);  // Writing to it allocates.
  CHECK(stream && malloc_info(0, stream) == 0 && fclose(stream) == 0, "malloc_info failed");
  CHECK(strstr(text, "<malloc") && strstr(text, "</malloc>"), "malloc_info wrote no XML");
  CHECK(is_painted(p, 5000, 1), "a live block was damaged");
  free(p), free(text);
}

// Otherwise the case above only exercises glibc's idle heap.
CASE(extras_come_from_the_allocator) {
  for (const char* symbol : {"mallinfo2", "malloc_trim", "mallopt", "malloc_info"})
    CHECK(allocator_defines(symbol), "%s is left to glibc", symbol);
}
