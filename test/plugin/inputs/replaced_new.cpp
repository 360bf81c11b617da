// Replaces one form only. The standard makes the array and nothrow forms call it.
#include <stdlib.h>

int replaced_calls = 0;

void* operator new(size_t size) {
  ++replaced_calls;
  return malloc(size);
}
void operator delete(void* object) noexcept { free(object); }
