// Unusual stacks and control flow.
#include <execinfo.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <csetjmp>
#include <cstring>

#include "process/work.h"

namespace {

// Calls fresh wrappers, and leaves them abnormally from their first, second, ... call on.
template <class Escape>
void escape_from_wrappers(Escape escape) {
  for (size_t first = 0; first < 8; first++) {
    Wrapper call = next_wrapper();
    for (size_t i = 0; i < 24; i++) {
      size_t size = kSizes[i % COUNT(kSizes)];
      if (i >= first && i % 4 != 3)
        CHECK(escape(call, size), "the wrapper was not left the intended way");
      else
        free(paint(call(size, nullptr), size, i));
    }
  }
  work();
}

}  // namespace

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

CASE(longjmp_through_wrappers) {
  escape_from_wrappers([](Wrapper call, size_t size) {
    static jmp_buf back;
    if (setjmp(back)) return true;
    call(size, [](void* p) { free(p), longjmp(back, 1); });
    return false;
  });
}

CASE(exceptions_through_wrappers) {
  escape_from_wrappers([](Wrapper call, size_t size) {
    try {
      call(size, [](void* p) { throw p; });
    } catch (void* p) {
      free(p);
      return true;
    }
    return false;
  });
}

CASE(pthread_cancel_through_wrappers) {
  escape_from_wrappers([](Wrapper call, size_t size) {
    static bool unwound;
    unwound = false;
    std::thread thread([=] {
      Finally cleanup{[] { work(), unwound = true; }};
      call(size, [](void* p) { free(p), pause(); });
    });
    pthread_cancel(thread.native_handle());
    thread.join();
    return unwound;
  });
}

CASE(malloc_is_no_cancellation_point) {
  static bool finished;
  void* result = join(start([](void*) -> void* {
    pthread_cancel(pthread_self());
    work_a_lot();
    finished = true;
    pthread_testcancel();
    return nullptr;
  }));
  CHECK(result == PTHREAD_CANCELED, "the pending cancellation was lost");
  CHECK(finished, "the thread was cancelled inside the allocator");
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

CASE(generated_code) { work_from_generated_code(); }
