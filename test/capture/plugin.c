#include <stdlib.h>

// What the compiler plugin defines in code that counts references.
const char __cling_v1_refcount_module = 1;

void* volatile kept;

void in_plugin(void) {
  for (int count = 0; count < 30; ++count) kept = malloc(80);
}
