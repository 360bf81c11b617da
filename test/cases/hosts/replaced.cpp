// A program, or another preloaded library, may replace a function of libc with one that allocates.
#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>

#include "process/work.h"

namespace {

bool does_clock_allocate;

}  // namespace

// As libfaketime's does, when it reads its settings again.
extern "C" int clock_gettime(clockid_t clock, timespec* now) noexcept {
  static thread_local bool is_inside;
  if (does_clock_allocate && !is_inside) {
    is_inside = true;
    void* held[40];
    for (size_t i = 0; i < COUNT(held); i++) held[i] = next_wrapper()(100 * i + 1, nullptr);
    for (void* p : held) free(p);
    is_inside = false;
  }
  return int(syscall(SYS_clock_gettime, clock, now));
}

CASE(replaced_clock_allocates) {
  static void* held[20000];
  Wrapper sites[7];
  for (Wrapper& site : sites) site = next_wrapper();
  does_clock_allocate = true;
  for (int round = 0; round < 20; round++) {
    for (size_t i = 0; i < COUNT(held); i++)
      held[i] = paint(sites[i % COUNT(sites)](1000, nullptr), 1000, i);
    for (size_t i = 0; i < COUNT(held); i++) {
      CHECK(is_painted(held[i], 1000, i), "an object was damaged");
      free(held[i]);
    }
  }
}
