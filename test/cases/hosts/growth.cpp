// Objects that grow: in small steps, or so large that realloc may move their pages.
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <string>

#include "hosts/other_allocators.h"
#include "support/seccomp.h"

namespace {

constexpr size_t kSize = 36 * MIB + 123;

uintptr_t page_of(void* object) { return uintptr_t(hide(object)) & -uintptr_t(getpagesize()); }

// Also checks that the kernel cannot give the old addresses to anyone else.
char* grow(void* object, size_t old_size, size_t size) {
  const uintptr_t old_start = page_of(object);
  void* grown = must(realloc(object, size));
  CHECK(is_painted(grown, old_size, old_size), "growing from %zu bytes lost data", old_size);
  // Not mincore, which qemu-user also refuses for a guard.
  CHECK(msync(reinterpret_cast<void*>(old_start), old_size, MS_ASYNC) == 0, "realloc left a hole");
  return static_cast<char*>(paint(grown, size, size));
}

// Moving at every step, or at every page, would copy thousands of times the final size.
template <class Resize>
void expect_linear_growth(Resize resize) {
  constexpr size_t kFinalSize = 4 * MIB;
  auto* object = static_cast<unsigned char*>(must(malloc(1)));
  size_t moves = 0;
  size_t copied = 0;
  size_t size = 0;
  for (size_t next = 1; next <= kFinalSize; size = next, next += next < 40 * KIB ? 7 : 1001) {
    const auto old = uintptr_t(hide(object));
    object = static_cast<unsigned char*>(must(resize(object, next)));
    if (uintptr_t(object) != old) ++moves, copied += size;
    CHECK(size == 0 || object[size - 1] == size % 251, "growing from %zu bytes lost data", size);
    object[next - 1] = next % 251;
  }
  CHECK(moves <= 64 && copied <= 4 * kFinalSize, "%zu moves copied %zu bytes", moves, copied);
  free(object);
}

CASE(realloc_in_small_steps_is_linear) { expect_linear_growth(realloc); }

CASE(aligned_rallocx_in_small_steps_is_linear) {
  expect_linear_growth([](void* object, size_t size) { return rallocx(object, size, 6); });
}

void grow_twice() {
  void* object = paint(must(malloc(kSize)), kSize, kSize);
  free(grow(grow(object, kSize, kSize * 3 / 2), kSize * 3 / 2, kSize * 3));
}

void refuse_mremap_with(uint32_t flag) {
  Filter filter = {load(offsetof(seccomp_data, nr)),      skip_unless(BPF_JEQ, SYS_mremap, 3),
                   load(offsetof(seccomp_data, args[3])), skip_unless(BPF_JSET, flag, 1),
                   answer(SECCOMP_RET_ERRNO | EINVAL),    answer(SECCOMP_RET_ALLOW)};
  sock_fprog program = {uint16_t(filter.size()), filter.data()};
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0,
        "setup: cannot install the filter");
}

size_t locked_mappings() {
  size_t count = 0;
  std::ifstream smaps("/proc/self/smaps");
  for (std::string line; std::getline(smaps, line);)
    count += line.starts_with("VmFlags:") && line.find(" lo") != std::string::npos;
  return count;
}

}  // namespace

CASE(large_object_grows) { grow_twice(); }

CASE(large_object_grows_on_a_kernel_that_cannot_move_it) {
  refuse_mremap_with(MREMAP_DONTUNMAP);
  grow_twice();
}

CASE(large_object_grows_where_fixed_moves_are_refused) {
  refuse_mremap_with(MREMAP_FIXED);
  grow_twice();
}

// A move would unlock the whole mapping that the pages leave.
CASE(large_object_grows_while_partly_locked) {
  void* object = paint(must(malloc(kSize)), kSize, kSize);
  CHECK(mlock(object, 4 * MIB) == 0, "setup: cannot lock 4 MiB");
  const uintptr_t start = page_of(object);
  char* grown = grow(object, kSize, 2 * kSize);
  munlock(reinterpret_cast<void*>(start), 5 * MIB);
  CHECK(locked_mappings() == 0, "the lock has moved");
  free(grown);
}
