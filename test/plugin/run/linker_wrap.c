// RUN: %cc -O2 -Wl,--wrap=malloc %s %link -o %t && %t
#include "../inputs/node.h"
#include "../inputs/pools.h"

static volatile int calls;
void* volatile kept;

void* __real_malloc(size_t size);
void* __wrap_malloc(size_t size) {
  calls = calls + 1;
  return __real_malloc(size);
}

int main(void) {
  kept = make_node();
  EXPECT(calls == 1);
  return 0;
}
