// Stacks that a program has switched to by hand, of which its unwind tables know nothing.
#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "support/case.h"
#include SWITCHES_HEADER

namespace {

constexpr size_t kStack = 256 * KIB;
constexpr size_t kFence = 64 * KIB;

// The top of a stack between two inaccessible areas.
char* make_stack() {
  auto* pages = static_cast<char*>(
      mmap(nullptr, kStack + 2 * kFence, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  CHECK(pages != MAP_FAILED && mprotect(pages + kFence, kStack, PROT_READ | PROT_WRITE) == 0,
        "setup: cannot map a stack");
  return pages + kFence + kStack;
}

using Allocate = void* (*)(size_t);
using Switch = void* (*)(size_t size, Allocate allocate, char* top);

}  // namespace

// Each calls allocate(size) on the other stack. Its table describes a frame of 4 KiB, or one that
// the frame pointer addresses, and neither is there. The last two hide the switch from a reader of
// the code.
extern "C" void* switch_plainly(size_t size, Allocate allocate, char* top);
extern "C" void* switch_and_jump_back(size_t size, Allocate allocate, char* top);
extern "C" void* switch_with_wild_frame_pointer(size_t size, Allocate allocate, char* top);

namespace {

constexpr Switch kSwitches[] = {switch_plainly, switch_and_jump_back,
                                switch_with_wild_frame_pointer};

OPAQUE void* wrapper(size_t size) { return must(malloc(size)); }

void allocate_on(char* top, size_t size) {
  for (const Switch call : kSwitches) {
    for (const Allocate allocate : {wrapper, Allocate{malloc}}) {
      void* object = paint(must(call(size, allocate, top)), size, size);
      CHECK(is_painted(object, size, size), "the object lost its contents");
      free(object);
    }
  }
}

void allocate_at_the_top() {
  char* top = make_stack();
  for (size_t size = 10; size < 1000; size += 30) allocate_on(top, size);
}

void outlive_neighbour(char* top) {
  for (const int protection : {PROT_READ | PROT_WRITE, PROT_NONE}) {
    CHECK(mprotect(top, kFence, protection) == 0, "setup: cannot protect the neighbour");
    for (size_t size = 10; size < 1000; size += 30) allocate_on(top, size);
  }
}

}  // namespace

CASE(stack_switched_by_hand) { allocate_at_the_top(); }
CASE(stack_switched_by_hand_in_a_thread) { std::thread(allocate_at_the_top).join(); }

// The first steps land on return addresses that an earlier user of the stack left behind, and are
// cached.
CASE(stack_switched_by_hand_after_a_roomy_one) {
  char* top = make_stack();
  std::fill(reinterpret_cast<void**>(top - kStack), reinterpret_cast<void**>(top),
            __builtin_return_address(0));
  for (size_t above = hide_size(64 * KIB); above >= 8; above /= 2)
    allocate_on(top - above / 16 * 16, 100 + above % 1000);
}

CASE(stack_switched_by_hand_loses_its_neighbour) { outlive_neighbour(make_stack() - kFence); }

// Nothing parts the thread's own stack from the two below it.
CASE(stack_switched_by_hand_beside_an_unguarded_one) {
  static char* bottom = make_stack() - 2 * kFence;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, bottom, 2 * kFence);
  const auto body = [](void*) -> void* { return outlive_neighbour(bottom - kFence), nullptr; };
  pthread_t thread = 0;
  CHECK(pthread_create(&thread, &attributes, body, nullptr) == 0, "setup: no thread");
  pthread_join(thread, nullptr);
}

CASE(stack_switched_by_hand_below_changing_data) {
  char* top = make_stack() - kFence;
  const auto churn = [&](size_t first, size_t last) {
    for (size_t value = first; value < last; value++) {
      std::fill_n(reinterpret_cast<size_t*>(top + 4 * KIB), 8, value);
      free(must(switch_and_jump_back(20 + value % 8, wrapper, top)));
    }
  };
  churn(0, 20'000);
  const size_t before = rss();
  churn(20'000, 80'000);
  CHECK(rss() < before + 24 * MIB, "RSS grew from %zu to %zu KiB", before / KIB, rss() / KIB);
}
