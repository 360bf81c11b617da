// Prints what mallctl and mallinfo2 count in a heap of millions of slots, a third of them free.
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

__attribute__((weak)) int mallctl(const char* name, void* old, size_t* old_size, void* value,
                                  size_t size);

enum { kCount = 6 << 20 };

static void* objects[kCount];

int main(void) {
  for (size_t i = 0; i < kCount; i++) objects[i] = malloc(i % 1000 == 0 ? 5000 : 8 + i % 40);
  for (size_t i = 0; i < kCount; i += 3) free(objects[i]);
  size_t allocated = 0;
  size_t size = sizeof allocated;
  mallctl("stats.allocated", &allocated, &size, NULL, 0);
  printf("%zu %zu\n", allocated, mallinfo2().uordblks);
}
