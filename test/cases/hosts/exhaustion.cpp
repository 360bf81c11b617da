// What must still work when no more memory can be had.
#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "process/work.h"
#include "support/seccomp.h"

namespace {

void limit_addresses(size_t spare) {
  const rlimit limit = {vm_size() + spare, vm_size() + spare};
  CHECK(setrlimit(RLIMIT_AS, &limit) == 0, "setup: cannot set a limit");
}

void* shrink(void* object, size_t size, uint64_t seed) {
  errno = 0;
  object = realloc(object, size);
  CHECK(object && errno == 0, "shrinking to %zu bytes failed", size);
  CHECK(malloc_usable_size(object) >= size && is_painted(object, size, seed),
        "shrinking to %zu bytes damaged the object", size);
  return object;
}

void expect_refused(const void* result, size_t size) {
  CHECK(!result && errno == ENOMEM, "a request for %zu bytes did not fail with ENOMEM", size);
  errno = 0;
}

}  // namespace

CASE(shrinking_needs_no_room) {
  void* object = paint(must(malloc(64 * MIB)), 64 * KIB, 1);
  limit_addresses(0);
  for (size_t size = 48 * MIB; size >= 64 * KIB; size = size / 4 * 3) {
    object = realloc(object, size);
    CHECK(object, "shrinking to %zu bytes failed", size);
  }
  CHECK(is_painted(object, 64 * KIB, 1), "the object was damaged");
}

CASE(every_size_shrinks_in_a_full_heap) {
  void* objects[20];
  for (size_t i = 0; i < COUNT(objects); i++)
    objects[i] = paint(must(malloc(size_t{9} << i)), size_t{9} << i, i);
  limit_addresses(0);
  for (size_t size = 64 * MIB; size >= 256; size /= 2)
    while (hide(malloc(size))) continue;

  for (size_t i = 0; i < COUNT(objects); i++) {
    for (size_t size = size_t{9} << i; size > 0; size = size * 2 / 5)
      objects[i] = shrink(objects[i], size, i);
    free(objects[i]);
  }
}

// A trim discards pages, and a scan opens /proc.
CASE(impossible_size_is_refused_with_no_trim_or_scan) {
  void* small = paint(must(malloc(100)), 100, 1);
  void* large = paint(must(malloc(MIB)), MIB, 2);
  limit_addresses(2 * GIB);
  Filter no_discards = {load(offsetof(seccomp_data, nr)), skip_unless(BPF_JEQ, SYS_madvise, 3),
                        load(offsetof(seccomp_data, args[2])),
                        skip_unless(BPF_JEQ, MADV_DONTNEED, 1), answer(SECCOMP_RET_TRAP)};
  // The first round teaches the allocator these sites.
  for (size_t round = 0; round < hide_size(2); round++) {
    for (size_t size : {4 * GIB, KIB * GIB, MIB * GIB, SIZE_MAX / 2, SIZE_MAX - 8, SIZE_MAX}) {
      size = hide_size(size);
      expect_refused(hide(malloc(size)), size);
      expect_refused(hide(calloc(1, size)), size);
      expect_refused(hide(aligned_alloc(4 * KIB, size)), size);
      expect_refused(hide(realloc(hide(small), size)), size);
      expect_refused(hide(realloc(hide(large), size)), size);
    }
    expect_refused(hide(aligned_alloc(hide_size(KIB * GIB), 8)), 8);
    if (round != 0) break;

    static void* freed[4000];
    for (void*& object : freed) object = memset(must(malloc(KIB)), 1, KIB);
    for (void* object : freed) free(object);
    allow_only(
        {SYS_mmap, SYS_munmap, SYS_mprotect, SYS_madvise, SYS_futex, SYS_write, SYS_exit_group},
        no_discards);
  }
  CHECK(is_painted(small, 100, 1) && is_painted(large, MIB, 2), "a failed realloc did damage");
  _exit(EXIT_SUCCESS);
}
