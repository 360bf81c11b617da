// Descriptors and address-space limits.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>

#include "process/work.h"

namespace {

int open_descriptors() {
  int count = 0;
  for (int fd = 0; fd < 1024; fd++) count += fcntl(fd, F_GETFD) != -1;
  return count;
}

void close_descriptors() {
  for (int fd = 0; fd < 1024; fd++) close(fd);
}

int inherited_descriptors;
void count_inherited() { inherited_descriptors = open_descriptors(); }
RUN_EARLY(count_inherited);

}  // namespace

// Descriptors

// New stacks and unknown code make an unwinder validate addresses, which may involve a pipe.
static void work_everywhere() {
  work_a_lot();
  work_from_generated_code();
  join(start(work_in_thread));
}

CASE(no_descriptor_left_open) {
  work_everywhere();
  int extra = open_descriptors() - inherited_descriptors;
  CHECK(extra == 0, "%d new descriptors are open", extra);
}

CASE(all_descriptors_closed) {
  work();
  in_child([] {
    close_descriptors();
    work_everywhere();
    CHECK(open_descriptors() == 0, "the allocator opened a descriptor");
    rlimit none = {0, 0};
    CHECK(setrlimit(RLIMIT_NOFILE, &none) == 0, "setup: cannot set RLIMIT_NOFILE");
    work_everywhere();
  });
}

// A daemon closes everything and reuses the numbers: they are no longer the allocator's.
CASE(reused_descriptors_are_left_alone) {
  work();
  in_child([] {
    close_descriptors();
    for (int fd = 0; fd < 16; fd++)
      CHECK(memfd_create("file", 0) == fd && ftruncate(fd, 100) == 0, "setup: cannot make a file");
    work_everywhere();
    for (int fd = 0; fd < 16; fd++)
      CHECK(lseek(fd, 0, SEEK_CUR) == 0, "descriptor %d was read, written or closed", fd);
  });
}

// Address-space limits

CASE(address_limit_leaves_room) {
  restart_under_address_limit(GIB);
  work_a_lot();
  for (int i = 0; i < 4; i++) join(start(work_in_thread));
  void* block = hide(malloc(256 * MIB));
  CHECK(block, "malloc cannot get 256 MiB of 1 GiB");
  void* own = mmap(nullptr, 256 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(own != MAP_FAILED, "the program cannot map 256 MiB of 1 GiB for itself");
  free(block);
}

// Recovery is asked of the same site and size only: a type-safe allocator can offer no more.
OPAQUE static size_t exhaust_and_free(size_t size) {
  static void* blocks[GIB / (7 * KIB) + 1];
  size_t count = 0;
  for (;; count++) {
    errno = 0;
    if (!(blocks[count] = hide(malloc(size)))) break;
    CHECK((count + 1) * size < GIB, "setup: RLIMIT_AS is not in force");
    paint(blocks[count], 16, count);
  }
  CHECK(errno == ENOMEM, "exhaustion left errno at %d", errno);
  for (size_t i = 0; i < count; i++) {
    CHECK(is_painted(blocks[i], 16, i), "block %zu was damaged", i);
    free(blocks[i]);
  }
  return count * size;
}

static void expect_recovery(size_t size) {
  restart_under_address_limit(GIB);
  size_t least = 512 * MIB;
  for (size_t round = 0; round < hide_size(2); round++) {
    size_t total = exhaust_and_free(size);
    CHECK(total >= least, "round %zu got %zu MiB, under %zu", round, total / MIB, least / MIB);
    least = total / 10 * 9;
  }
}

CASE(exhaustion_recovers_small) { expect_recovery(7 * KIB); }
CASE(exhaustion_recovers_large) { expect_recovery(MIB); }
