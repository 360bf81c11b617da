// C++ asks wrappers for types in more ways, and with calls that may throw.
// DEFINE: %{run} = %t.o %link -o %t && env CLING_OPTIONS=profile=%t.json %t
// RUN: %cc -O2 -c %S/../inputs/wrappers.c -o %t.o
// RUN: %cxx -O0 %s %{run} && %names %t.json | FileCheck %s
// RUN: %cxx -O2 %s %{run} && %names %t.json | FileCheck %s
// RUN: %cxx -O2 -fno-omit-frame-pointer %s %{run} && %names %t.json | FileCheck %s
// RUN: %cxx -O3 -g -flto %s %{run} && %names %t.json | FileCheck %s
#include <coroutine>
#include <new>
#include <vector>

#include "../inputs/wrappers.h"

void* volatile kept;
volatile size_t two = 2;

TYPE(Placed, 1001);
TYPE(Made, 1002);
struct Own {
  static void* operator new(size_t size) { return xmalloc(size); }
  char bytes[1003];
};
TYPE(Element, 502);
TYPE(Virtual, 1005);
TYPE(Awaited, 1006);

template <typename T>
T* make() {
  return static_cast<T*>(xmalloc(sizeof(T)));
}

template <typename T>
struct Allocator {
  using value_type = T;  // NOLINT(readability-identifier-naming): the standard's name.
  T* allocate(size_t count) { return static_cast<T*>(xcalloc(count, sizeof(T))); }
  void deallocate(T* /*objects*/, size_t /*count*/) {}
};

struct Heap {
  virtual void* get(size_t size) { return xmalloc(size); }
};
Heap* volatile heap = new Heap;

std::coroutine_handle<> suspended;
struct Resumed : std::suspend_always {
  static void await_suspend(std::coroutine_handle<> handle) { suspended = handle; }
};
// The compiler splits a coroutine by cloning its body.
struct Task {
  struct promise_type {  // NOLINT(readability-identifier-naming): the standard's name.
    static Task get_return_object() { return {}; }
    static auto initial_suspend() { return Resumed(); }
    static std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {}
  };
};
Task allocate_later() {
  kept = static_cast<Awaited*>(xmalloc(sizeof(Awaited)));
  co_return;
}

int main() {
  try {
    // CHECK: {{^}}1001 'Placed'
    kept = new (xmalloc(sizeof(Placed))) Placed;
    // CHECK-NEXT: 1002 'Made'
    kept = make<Made>();
    // CHECK-NEXT: 1003 'Own'
    kept = new Own;
    // CHECK-NEXT: 1004 'Element'
    kept = std::vector<Element, Allocator<Element>>(two).data();
    // CHECK-NEXT: 1005 'Virtual'
    kept = heap->get(sizeof(Virtual));
    // CHECK-NEXT: 1006 'Awaited'
    allocate_later();
    suspended.resume();
    // CHECK-NEXT: 1008 'double'
    kept = std::vector<double>(two * 63).data();
  } catch (...) {
    return 1;
  }
}
