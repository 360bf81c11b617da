// pages CASE checks what depends on the size of a page, or on advice that an emulator may ignore.
#include <cling.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../plugin/inputs/pools.h"
#include "processor.h"

enum { kMiB = 1 << 20, kMostObjects = 1 << 18 };

// Complemented, so that a scan sees no pointer.
static uintptr_t objects[kMostObjects];

static char* object_at(size_t index) { return (char*)~objects[index]; }

static size_t kibibytes(const char* field) {
  static char text[4096];
  const int file = open("/proc/self/status", O_RDONLY);
  EXPECT(read(file, text, sizeof text - 1) > 0 && close(file) == 0);
  return strtoul(strstr(text, field) + strlen(field), NULL, 10);
}

static int is_readable(const void* address) {
  static int ends[2];
  char byte = 0;
  if (ends[1] == 0) EXPECT(pipe(ends) == 0);
  // Not through libc, where detect would check the range.
  return syscall(SYS_write, ends[1], address, 1) == 1 && read(ends[0], &byte, 1) == 1;
}

__attribute__((noinline)) static void fill(size_t count, size_t size) {
  for (size_t i = 0; i < count; ++i) objects[i] = ~(uintptr_t)memset(malloc(size), 'x', size);
}

__attribute__((noinline)) static void free_range(size_t first, size_t end) {
  for (size_t i = first; i < end; ++i) free(object_at(i));
}

static void expect_filled(const char* object, size_t size, char byte) {
  EXPECT(object[0] == byte && memcmp(object, object + 1, size - 1) == 0);
}

// The buckets of several sites take turns, so each page holds some of each.
static void shared_pages_go_back(void) {
  enum { kSites = 8, kSize = 128 };
  static const char keys[kSites];
  memset(objects, 1, sizeof objects);
  const size_t before = kibibytes("RssAnon:");
  for (size_t i = 0; i < kMostObjects; ++i)
    objects[i] = ~(uintptr_t)memset(cling_pool_malloc(cling_pool_keyed(&keys[i % kSites]), kSize),
                                    'x', kSize);
  const size_t growth = kibibytes("RssAnon:") - before;
  for (size_t site = 0; site < kSites; ++site) {
    for (size_t i = site; i < kMostObjects; i += kSites) {
      expect_filled(object_at(i), kSize, 'x');
      free(object_at(i));
    }
    malloc_trim(0);
  }
  EXPECT(kibibytes("RssAnon:") < before + growth / 3);
}

static void neighbours_survive(void) {
  for (size_t size = 3000; size < kMiB; size = size * 3 / 2) {
    const size_t count = 2 * kMiB / size + 8;
    fill(count, size);
    for (size_t i = 0; i < count; ++i)
      if (i % 7 != 0) free(object_at(i));
    malloc_trim(0);
    cling_collect();
    for (size_t i = 0; i < count; i += 7) {
      expect_filled(object_at(i), size, 'x');
      free(object_at(i));
    }
  }
}

static void calloc_gives_zeroes(void) {
  for (size_t size = 20000; size < 48 * kMiB; size = size * 5 / 2) {
    for (int round = 0; round < 3; ++round) {
      char* object = calloc(1, size);
      expect_filled(object, size, 0);
      free(memset(object, 'x', size));
      if (round == 1) malloc_trim(0);
    }
  }
}

static void calloc_wipes_locked_pages(void) {
  for (int round = 0; round < 8; ++round) {
    char* object = calloc(1, kMiB);
    expect_filled(object, kMiB, 0);
    EXPECT(mlock(memset(object, 'x', kMiB), 1) == 0);
    free(object);
    malloc_trim(0);
  }
}

// An emulator that loses track of a range refuses it in system calls.
static void moved_ranges_stay_usable(void) {
  for (int round = 0; round < 3; ++round) {
    char* object = memset(malloc(8 * kMiB), 'x', 8 * kMiB);
    EXPECT(is_readable(object));
    object = realloc(object, 40 * kMiB);
    expect_filled(object, 8 * kMiB, 'x');
    free(object);
  }
}

static void guards_have_their_share(void) {
  enum { kCount = 8000, kSize = 4088, kStep = 16384, kWidestGap = kMiB };
  fill(kCount, kSize);
  size_t guarded = 0;
  for (size_t i = 0; i < kCount; ++i) {
    // From the object that ends a block, up to the next readable one after a guard.
    const uintptr_t end = (uintptr_t)object_at(i) + 4096;
    if (end % kStep != 0) continue;
    for (uintptr_t at = end; at < end + kWidestGap && !is_readable((void*)at); at += kStep)
      guarded += kStep;
  }
  EXPECT(guarded > kCount * kSize / 100);
}

static void dead_buckets_are_revoked(void) {
  enum { kCount = 4000, kSize = 4000 };
  static char* volatile kept[kCount];
  fill(kCount, kSize);
  for (size_t i = 0; i < kCount; ++i) kept[i] = object_at(i);
  free_range(0, kCount);
  cling_collect();
  size_t revoked = 0;
  for (size_t i = 0; i < kCount; ++i) revoked += !is_readable(kept[i]);
  EXPECT(revoked > kCount / 3);
}

static void addresses_are_recovered(void) {
  enum { kCount = 16000, kSize = 2000, kKept = 1000 };
  fill(kCount, kSize);
  for (size_t i = 0; i < kCount; i += kKept) free_range(i + 1, i + kKept);
  struct cling_stats before, after;
  cling_get_stats(&before, sizeof before);
  cling_collect();
  cling_get_stats(&after, sizeof after);
  EXPECT(after.reserved_bytes + kCount * kSize / 2 < before.reserved_bytes);
  for (size_t i = 0; i < kCount; i += kKept) expect_filled(object_at(i), kSize, 'x');
}

// Only tagged pointers to them remain. The child of a fork has a copy of the heap.
static void freed_objects_stay_guarded(void) {
  enum { kCount = 200 };
  static uintptr_t kept[kCount];
  for (size_t size = 24; size < 100000; size *= 6) {
    fill(kCount, size);
    for (size_t i = 0; i < kCount; i += 2) {
      kept[i] = (uintptr_t)tagged(object_at(i));
      free(object_at(i));
    }
    cling_collect();
    const pid_t child = fork();
    for (size_t i = 0; i < kCount; i += 2) {
      EXPECT(kept[i] != 0 && !is_readable(object_at(i)));
      expect_filled(object_at(i + 1), size, 'x');
    }
    if (child == 0) _exit(0);
    int status = 1;
    EXPECT(wait(&status) == child && status == 0);
    memset(kept, 0, sizeof kept);
    EXPECT(cling_collect() > 0);
  }
}

#define CASE(name) \
  if (strcmp(arguments[1], #name) == 0) return name(), 0

int main(int count, char** arguments) {
  EXPECT(count == 2);
  CASE(shared_pages_go_back);
  CASE(neighbours_survive);
  CASE(calloc_gives_zeroes);
  CASE(calloc_wipes_locked_pages);
  CASE(moved_ranges_stay_usable);
  CASE(guards_have_their_share);
  CASE(dead_buckets_are_revoked);
  CASE(addresses_are_recovered);
  CASE(freed_objects_stay_guarded);
  return 2;
}
