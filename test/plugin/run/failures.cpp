// Requests that cannot be met, and constructors that throw, end as they do without the plugin.
// RUN: %cxx -O0 %s %link -o %t && %t
// RUN: %cxx -O2 %s %link -o %t && %t
#include <errno.h>
#include <malloc.h>
#include <stdint.h>

#include <new>

#include "../inputs/pools.h"

namespace {

volatile size_t huge = SIZE_MAX / 64;
volatile size_t odd = 24;
void* volatile kept;
volatile int handler_calls = 0;

struct Thrower {
  Thrower() {
    kept = this;
    throw 1;
  }
  long word;
};

bool fails_with(int error, void* result) {
  kept = result;
  return kept == nullptr && *static_cast<volatile int*>(&errno) == error;
}

void test_new_handler() {
  std::set_new_handler([] {
    handler_calls = handler_calls + 1;
    if (handler_calls == 2) std::set_new_handler(nullptr);
  });
  bool caught = false;
  try {
    kept = new long[huge];
  } catch (const std::bad_alloc&) {
    caught = true;
  }
  EXPECT(caught && handler_calls == 2);
  kept = new (std::nothrow) long[huge];
  EXPECT(kept == nullptr);
}

void test_throwing_constructor() {
  void* first = nullptr;
  bool reused = false;
  for (int i = 0; i < 1000 && !reused; ++i) {
    try {
      new Thrower;
    } catch (int) {
      reused = kept == first;
      if (first == nullptr) first = kept;
    }
  }
  EXPECT(reused);
}

void test_c_functions() {
  EXPECT(fails_with(ENOMEM, malloc(huge * sizeof(long))));
  EXPECT(fails_with(ENOMEM, calloc(huge * 32, sizeof(long))));
  EXPECT(fails_with(ENOMEM, reallocarray(nullptr, huge * 32, sizeof(long))));
  void* object = nullptr;
  EXPECT(posix_memalign(&object, odd, sizeof(long)) == EINVAL);
  EXPECT(posix_memalign(&object, 256, sizeof(long)) == 0);
  kept = object;
  EXPECT(reinterpret_cast<uintptr_t>(kept) % 256 == 0);
  kept = memalign(odd, sizeof(long));
  EXPECT(reinterpret_cast<uintptr_t>(kept) % 32 == 0);
  kept = valloc(sizeof(long));
  EXPECT(reinterpret_cast<uintptr_t>(kept) % 4096 == 0);
}

}  // namespace

int main() {
  test_new_handler();
  test_throwing_constructor();
  test_c_functions();
}
