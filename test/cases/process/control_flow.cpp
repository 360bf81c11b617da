// Unusual stacks and control flow.
#include <unistd.h>

#include <csetjmp>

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
    static auto clean_up = +[](void*) { work(), unwound = true; };
    unwound = false;
    std::thread thread([=] {
      // Under glibc this is a destructor, which only unwinding reaches.
      pthread_cleanup_push(clean_up, nullptr);
      call(size, [](void* p) { free(p), pause(); });
      pthread_cleanup_pop(0);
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

CASE(generated_code) { work_from_generated_code(); }
