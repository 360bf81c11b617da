// A process that restricts itself after the allocator has started.
#include <malloc.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstddef>
#include <cstring>

#include "process/work.h"
#include "support/seccomp.h"

namespace {

void allow_only_malloc_calls(Filter filter) {
  allow_only({SYS_brk, SYS_mmap, SYS_munmap, SYS_mprotect, SYS_madvise, SYS_mremap, SYS_futex,
              SYS_getrandom, SYS_exit_group},
             filter);
}

// OpenSSH's sandbox answers like this.
Filter refuse_hints() {
  return {
      load(offsetof(seccomp_data, nr)),
      skip_unless(BPF_JEQ, SYS_madvise, 4),
      load(offsetof(seccomp_data, args[2])),
      skip_unless(BPF_JEQ, MADV_DONTNEED, 1),
      answer(SECCOMP_RET_ALLOW),
      answer(SECCOMP_RET_ERRNO | EINVAL),
      skip_unless(BPF_JEQ, SYS_mmap, 3),
      load(offsetof(seccomp_data, args[3])),
      skip_unless(BPF_JSET, MAP_NORESERVE, 1),
      answer(SECCOMP_RET_ERRNO | EINVAL),
  };
}

// Enough to grow the heap, give pages back and take them again, at every kind of size.
void work_hard() {
  static void* blocks[1 << 19];
  work_a_lot();
  work_from_generated_code();
  for (size_t size : {size_t{128}, 3 * KIB, 40 * KIB, 8 * MIB, size_t{128}, 8 * MIB}) {
    size_t count = 64 * MIB / size;
    for (size_t i = 0; i < count; i++) {
      CHECK(is_zero(blocks[i] = must(calloc(1, size)), size), "calloc of %zu bytes is dirty", size);
      memset(blocks[i], 1, size);
    }
    for (size_t i = 0; i < count; i++) free(blocks[i]);
  }
  void* buffer = nullptr;
  for (size_t size = 16; size < 256 * MIB; size *= 2) buffer = must(realloc(buffer, size));
  free(buffer);
  malloc_trim(0);
}

}  // namespace

CASE(only_glibc_mallocs_system_calls) {
  in_child([] { allow_only_malloc_calls({}), work_hard(); });
}

CASE(memory_hints_are_refused) {
  in_child([] { allow_only_malloc_calls(refuse_hints()), work_hard(); });
}

// The other threads contend for the allocator's locks.
CASE(filtered_thread_among_others) {
  in_child([] {
    Crowd crowd;
    allow_only_malloc_calls({});
    for (int i = 0; i < 20; i++) work_a_lot();
    _exit(EXIT_SUCCESS);
  });
}

CASE(address_limit_of_256_mib) {
  restart_under_address_limit(256 * MIB);
  work_a_lot();
  for (int i = 0; i < 4; i++) join(start(work_in_thread));
  void* block = hide(malloc(64 * MIB));
  CHECK(block, "malloc cannot get 64 MiB of 256");
  touch_pages(block, 64 * MIB);
  free(block);
}
