// Calls CPython's allocator from two places, as an extension module would.

#include <stddef.h>

void* python_malloc(size_t size) __asm__("PyObject_Malloc");
void python_free(void* object) __asm__("PyObject_Free");

static void* volatile first;
static void* volatile second;

// Whether an address that the first place has freed goes to the second.
int shares_addresses(size_t size) {
  first = python_malloc(size);
  python_free(first);
  second = python_malloc(size);
  return first == second;
}
