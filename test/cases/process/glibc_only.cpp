// Control flow through functions that musl does not have.
#include <execinfo.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <cstring>

#include "process/work.h"

// Each stack lies between two guard pages, and the switches happen inside a shared wrapper.
CASE(coroutines) {
  static ucontext_t scheduler, contexts[8];
  static size_t current, finished;
  static Wrapper call = next_wrapper();
  auto body = [] {
    Hook yield = [](void*) { swapcontext(&contexts[current], &scheduler); };
    for (int i = 0; i < 20; i++) work(), exercise([=](size_t size) { return call(size, yield); });
    finished++;
  };
  size_t page = getpagesize(), size = 64 * KIB;
  for (ucontext_t& context : contexts) {
    void* area = mmap(nullptr, size + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char* stack = static_cast<char*>(area) + page;
    CHECK(mprotect(stack, size, PROT_READ | PROT_WRITE) == 0, "setup: cannot map a stack");
    [](ucontext_t* it) OPAQUE { getcontext(it); }(&context);
    context.uc_stack = {stack, 0, size};
    context.uc_link = &scheduler;
    makecontext(&context, body, 0);
  }
  for (; finished < COUNT(contexts); current = (current + 1) % COUNT(contexts))
    CHECK(swapcontext(&scheduler, &contexts[current]) == 0, "setup: cannot switch");
}

OPAQUE static void* traced_malloc(size_t size) {
  void *before[32], *after[32];
  int depth = backtrace(before, COUNT(before));
  void* p = must(malloc(size));
  CHECK(depth >= 4, "backtrace sees only %d frames", depth);
  CHECK(backtrace(after, COUNT(after)) == depth &&
            memcmp(before + 1, after + 1, (depth - 1) * sizeof(void*)) == 0,
        "malloc changed what backtrace sees");
  return p;
}

CASE(backtrace_inside_wrapper) {
  for (int i = 0; i < 50; i++) exercise(traced_malloc);
}
