// A program, or another preloaded library, may replace a function of libc with one that allocates.
#include <dlfcn.h>

#include "process/work.h"

extern "C" const char __executable_start[], etext[];  // NOLINT(bugprone-reserved-identifier)

namespace {

bool do_replacements_allocate;

// As libfaketime's clock_gettime does, when it reads its settings again. The case's own calls
// would only make it slow.
void allocate_meanwhile(const void* caller) {
  static thread_local bool is_inside;
  if (!do_replacements_allocate || is_inside || (caller >= __executable_start && caller < etext))
    return;
  is_inside = true;
  void* held[40];
  for (size_t i = 0; i < COUNT(held); i++) held[i] = next_wrapper()(100 * i + 1, nullptr);
  for (void* p : held) free(p);
  is_inside = false;
}

}  // namespace

// Each has another name here than in libc's headers.
#define REPLACE(name)                                                                       \
  extern "C" uintptr_t replace_##name(uintptr_t, uintptr_t, uintptr_t) __asm__(#name);      \
  uintptr_t replace_##name(uintptr_t first, uintptr_t second, uintptr_t third) {            \
    static std::atomic<decltype(&replace_##name)> next;                                     \
    if (!next) next = reinterpret_cast<decltype(&replace_##name)>(dlsym(RTLD_NEXT, #name)); \
    allocate_meanwhile(__builtin_return_address(0));                                        \
    return next.load()(first, second, third);                                               \
  }

REPLACE(clock_gettime)
REPLACE(getpagesize)
REPLACE(memcmp)
REPLACE(memcpy)
REPLACE(memmove)
REPLACE(memset)
REPLACE(strlen)
REPLACE(pthread_mutex_init)
REPLACE(pthread_mutex_trylock)
REPLACE(pthread_mutex_unlock)
REPLACE(pthread_setspecific)
REPLACE(_dl_find_object)

CASE(replaced_clock_allocates) {
  static void* held[20000];
  Wrapper sites[7];
  for (Wrapper& site : sites) site = next_wrapper();
  do_replacements_allocate = true;
  for (int round = 0; round < 20; round++) {
    for (size_t i = 0; i < COUNT(held); i++)
      held[i] = paint(sites[i % COUNT(sites)](1000, nullptr), 1000, i);
    for (size_t i = 0; i < COUNT(held); i++) {
      CHECK(is_painted(held[i], 1000, i), "an object was damaged");
      free(held[i]);
    }
  }
}

CASE(replaced_functions_allocate_in_new_threads) {
  do_replacements_allocate = true;
  const Crowd crowd;
  for (int i = 0; i < 50; i++) join(start(work_in_thread));
}
