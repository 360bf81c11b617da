// One site of each kind that a report tells apart. The tests find lines by their comments.

#include <stdlib.h>

#define OUT_OF_LINE __attribute__((noinline))

static void* volatile kept;

static inline __attribute__((always_inline)) void* new_order(void) {
  return malloc(48);  // order
}

OUT_OF_LINE static void take_orders(int count) {
  for (int i = 0; i < count; ++i) kept = new_order();  // orders
}

OUT_OF_LINE static void* checked_malloc(size_t size) {
  void* object = malloc(size);  // checked
  if (!object) abort();
  return object;
}

OUT_OF_LINE static void add_customer(void) {
  kept = checked_malloc(200);  // customer
}

// Too deep for a chain to reach the callers.
// NOLINTNEXTLINE(misc-no-recursion)
OUT_OF_LINE static void* deep_wrapper(size_t size, int depth) {
  void* object = depth == 0 ? malloc(size) : deep_wrapper(size, depth - 1);
  if (!object) exit(depth);
  return object;
}

OUT_OF_LINE static void grow_arena(void) {
  kept = malloc(256 << 10);  // arena
}

int main(int argc, char** argv) {
  (void)argv;
  take_orders(999 + argc);
  add_customer();
  if (argc > 1) {
    free(kept);
    free(kept);  // twice
  }
  for (size_t size = 24; size < 400; size += 24) free(deep_wrapper(size, 40 + argc));
  for (int i = 0; i < 7 + argc; ++i) grow_arena();
  return 0;
}
