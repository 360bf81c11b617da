// zero_on_free=1, in whichever mode.
#include <algorithm>
#include <cstring>
#include <utility>

#include "hardened/support.h"

namespace {

constexpr Sizes kSizes = {1, 24, 48, 1000, 20'000, 100'000};

char* allocate_filled(size_t size) { return static_cast<char*>(memset(allocate(size), 'x', size)); }

// A big object that is freed may be inaccessible instead.
void expect_wiped(char* object, size_t size) {
  CHECK(!is_readable(object) || is_zero(hide(object), size), "%zu bytes were not wiped", size);
}

}  // namespace

CASE(freed_object_is_wiped) {
  for (const size_t size : Sizes{1, 24, 48, 1000, 20'000, 100'000, MIB + 5}) {
    char* object = allocate_filled(size);
    free(object);
    expect_wiped(object, size);
  }
}

CASE(realloc_wipes_what_it_leaves) {
  for (const size_t size : kSizes) {
    for (const size_t new_size : {size * 40, size / 8 + 1}) {
      char* object = allocate_filled(size);
      auto* resized = static_cast<char*>(must(realloc(object, new_size)));
      const size_t kept = std::min(size, new_size);
      CHECK(std::count(resized, resized + kept, 'x') == static_cast<ptrdiff_t>(kept), "bytes lost");
      if (resized == hide(object)) free(resized);
      expect_wiped(object, size);
    }
  }
}

CASE(new_object_never_shows_an_old_one) {
  uint64_t state = 1;
  char* live[50] = {};
  for (int step = 0; step < 5000; ++step) {
    char*& object = live[next_random(&state) % COUNT(live)];
    size_t size = random_size(&state, 19);
    if (object != nullptr && step % 3 == 0) {
      object = static_cast<char*>(must(realloc(object, size)));
    } else {
      free(object);
      object = allocate(size);
      CHECK(is_zero(object, size), "a new object of %zu bytes is dirty", size);
    }
    memset(object, 'x', size);
  }
}

CASE(write_after_free_is_reported_at_reuse) {
  static char* objects[2000];
  for (const size_t size : kSizes) {
    const std::span wave(objects, std::min(COUNT(objects), 800 * KIB / size));
    allocate_each(wave, size);
    char* victim = wave[wave.size() / 4 * 2];
    for (const size_t offset : {size_t{0}, size - 1}) {
      const char* report = expect_report("cling: write-after-free: ", [&] {
        // The others keep the pages from being given back, which would undo the write.
        for (size_t index = 0; index < wave.size(); index += 2) free(wave[index]);
        write_byte(victim + offset, 1);
        for (int turn = 0; turn < 100; ++turn) {
          allocate_each(wave, size);
          std::ranges::for_each(wave, free);
        }
      });
      expect_in(report, "%p, %zu bytes into the freed", static_cast<void*>(victim + offset),
                offset);
    }
  }
}

// The modes that scan for pointers reuse only what nothing points to.
CASE(write_after_free_is_reported_once_the_pointer_is_gone) {
  expect_report("cling: write-after-free: ", [] {
    static char* wave[2000];
    allocate_each(wave, 48);
    for (size_t index = 0; index < COUNT(wave); index += 2) {
      free(wave[index]);
      write_byte(std::exchange(wave[index], nullptr), 1);
    }
    for (int turn = 0; turn < 500; ++turn) {
      allocate_each(wave, 48);
      std::ranges::for_each(wave, free);
    }
  });
}
