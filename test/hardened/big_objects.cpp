// Big objects that come and go, or grow, in whichever mode.
#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <cstring>
#include <thread>

#include "hardened/support.h"

namespace {

size_t page_faults() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<size_t>(usage.ru_minflt);
}

// MREMAP_DONTUNMAP is from Linux 5.7.
bool can_move_pages() {
  void* page = mmap(nullptr, kPage, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return mremap(page, kPage, kPage, MREMAP_MAYMOVE | 4, nullptr) != MAP_FAILED;
}

void fill_and_free(size_t size, int turns) {
  for (int turn = 0; turn < turns; ++turn) free(memset(allocate(size), 'x', size));
}

OPAQUE size_t zeroed_from_one_site(void*& object, size_t size) {
  object = must(calloc(1, hide_size(size)));
  return hide_size(size);
}

}  // namespace

CASE(big_object_in_a_loop_keeps_its_pages) {
  if (!can_move_pages()) skip("this needs MREMAP_DONTUNMAP");
  // A huge page would count as one fault.
  restart_with_option("huge_pages=0");
  constexpr int kTurns = 100;
  for (const size_t size : Sizes{MIB + 5, 5 * MIB}) {
    fill_and_free(size, 40);
    const size_t before = page_faults();
    fill_and_free(size, kTurns);
    const size_t faults = page_faults() - before;
    CHECK(faults < kTurns * size / kPage / 4, "%zu bytes took %zu faults", size, faults);
  }
  const size_t held = rss();
  malloc_trim(0);
  CHECK(rss() + 4 * MIB < held || held < 8 * MIB, "malloc_trim left %zu MiB", rss() / MIB);
}

CASE(objects_that_shrank_do_not_stop_pages_from_moving) {
  if (!can_move_pages()) skip("this needs MREMAP_DONTUNMAP");
  restart_with_option("huge_pages=0");
  void* shrunk[140];
  for (void*& object : shrunk) {
    fill_and_free(4 * MIB, 1);
    object = allocate(4 * MIB);
    for (size_t size = 3 * MIB; size > kBig / 2; size = size / 3 * 2)
      object = must(realloc(object, size));
  }
  for (void* object : shrunk) free(object);
  constexpr int kTurns = 20;
  constexpr size_t kSize = 7 * MIB;
  fill_and_free(kSize, 40);
  const size_t before = page_faults();
  fill_and_free(kSize, kTurns);
  const size_t faults = page_faults() - before;
  CHECK(faults < kTurns * kSize / kPage / 4, "there were %zu faults", faults);
}

CASE(pages_that_move_are_zero_and_leave_no_mappings) {
  const auto churn = [](uint64_t state) {
    struct Held {
      void* object;
      size_t size;
    } held[3] = {};
    for (int turn = 0; turn < 120; ++turn) {
      auto& [object, size] = held[next_random(&state) % COUNT(held)];
      CHECK(object == nullptr || is_painted(object, kPage, size), "an object was damaged");
      free(object);
      size = kBig + next_random(&state) % (5 * MIB);
      zeroed_from_one_site(object, size);
      CHECK(is_zero(object, size), "a new object of %zu bytes is dirty", size);
      if (turn % 5 == 0) object = must(realloc(object, size = size / 4 * 3));
      paint(memset(object, 'x', size), kPage, size);
    }
    for (const Held& it : held) free(it.object);
  };
  {
    const std::jthread first(churn, 1), second(churn, 2), third(churn, 3);
  }
  CHECK(mapping_count() < 1000, "there are %zu mappings", mapping_count());
}

// It has a mapping of its own in glibc, whose free then drops whatever the program did to it.
CASE(big_object_may_be_freed_while_it_is_protected) {
  if (strstr(getenv("CLING_OPTIONS"), "refcount") != nullptr) skip("this mode reads what is freed");
  for (const size_t size : Sizes{2 * MIB, 5 * MIB}) {
    fill_and_free(size, 5);
    void* object = memset(allocate(size), 'x', size);
    CHECK(mprotect(object, size == 2 * MIB ? size : kPage, PROT_READ) == 0, "setup: no mprotect");
    free(object);
  }
}

CASE(freed_object_that_a_child_lacks_costs_it_no_mapping) {
  // The modes that add a byte to each object would otherwise have one more page.
  constexpr size_t kSize = 5 * MIB - 16;
  fill_and_free(kSize, 5);
  void* object = memset(allocate(kSize), 'x', kSize);
  char* first_page = static_cast<char*>(object) - uintptr_t(object) % getpagesize();
  CHECK(madvise(first_page, kSize, MADV_DONTFORK) == 0, "setup: the advice is refused");
  free(object);
  in_child([] {
    void* mappings[32];
    for (void*& it : mappings)
      it = mmap(nullptr, kSize, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    malloc_trim(0);
    for (void* it : mappings) CHECK(is_readable(it), "the mapping at %p is gone", it);
  });
}

// Near the limit there is no room to double. Each move copies all of the object.
CASE(object_that_grows_to_a_data_limit_seldom_moves) {
  static size_t limit;
  for (limit = 100 * MIB; limit < 180 * MIB; limit += 13 * MIB) {
    in_child([] {
      const rlimit bounds{limit, limit};
      CHECK(setrlimit(RLIMIT_DATA, &bounds) == 0, "setup: cannot set a limit");
      void* object = nullptr;
      size_t moves = 0;
      for (size_t size = 16 * KIB; size < limit; size += 16 * KIB) {
        void* grown = realloc(object, size);
        if (grown == nullptr) break;
        moves += grown != object && size > 4 * MIB ? 1 : 0;
        object = grown;
        CHECK(moves < 40, "it has moved %zu times at %zu KiB", moves, size / KIB);
      }
    });
  }
}
