// Programs that lock their memory. This one is in C, because libstdc++ alone takes 3 MiB of the
// limit.
#include <linux/capability.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/case.h"

static void become_unprivileged(void) {
  struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
  struct __user_cap_data_struct none[2] = {{0}};
  CHECK(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){8 * MIB, 8 * MIB}) == 0 &&
            syscall(SYS_capset, &header, none) == 0,
        "setup: cannot set a limit of 8 MiB on locked memory");
}

static void lock_future_memory(void) {
  become_unprivileged();
  CHECK(mlockall(MCL_FUTURE) == 0, "setup: mlockall failed");
}

static size_t resident_bytes(uintptr_t start, size_t size) {
  static unsigned char pages[KIB];
  size_t page = getpagesize();
  CHECK(mincore((void*)(start & -page), size, pages) == 0, "setup: mincore failed");
  size_t bytes = 0;
  for (size_t i = 0; i < size / page; i++) bytes += page * (pages[i] & 1);
  return bytes;
}

CASE(small_program_locks_all_within_8_mib) {
  become_unprivileged();
  free(must(malloc(100)));
  CHECK(mlockall(MCL_CURRENT | MCL_FUTURE) == 0, "mlockall failed with %zu KiB of addresses",
        vm_size() / KIB);
  for (size_t i = 0; i < 4000; i++) touch_pages(must(malloc(128)), 128);
}

CASE(locked_pages_go_back) {
  lock_future_memory();
  void* object = must(malloc(2 * MIB));
  uintptr_t start = (uintptr_t)hide(object);
  CHECK(resident_bytes(start, 2 * MIB) == 2 * MIB, "a new object is not resident");
  free(object);
  malloc_trim(0);
  CHECK(resident_bytes(start, 2 * MIB) == 0, "a trim left its pages");
}

CASE(room_to_grow_is_not_resident) {
  lock_future_memory();
  void* object = must(malloc(2 * MIB));
  size_t before = rss();
  object = must(realloc(object, 2100 * KIB));
  // This leaves room for the allocator's tables to grow, and none for twice the old size.
  size_t added = peak_rss() - before;
  CHECK(added < 3600 * KIB, "2,100 KiB took %zu", added / KIB);
  uintptr_t beyond = (uintptr_t)hide(object) + 2200 * KIB;
  CHECK(resident_bytes(beyond, 64 * KIB) == 0, "pages beyond the object are resident");
  free(object);
}

CASE(addresses_in_reserve_are_not_resident) {
  // The allocator takes larger steps in a larger heap.
  void* large = must(malloc(32 * MIB));
  lock_future_memory();
  for (size_t i = 0; i < 20; i++) {
    size_t before = rss();
    must(malloc(64 * KIB));
    size_t added = rss() - before;
    CHECK(added < 1200 * KIB, "64 KiB took %zu", added / KIB);
  }
  free(large);
}
