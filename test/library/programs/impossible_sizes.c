// Asks a busy wrapper for sizes that no allocation can have, with which a cache may mark its
// entries.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static void* volatile object;

__attribute__((noinline)) static int can_allocate(size_t size) {
  object = malloc(size);
  const int is_allocated = object != NULL;
  free(object);
  return is_allocated;
}

int main(void) {
  size_t served = 0;
  for (size_t round = 0; round < 3000; round++) {
    object = malloc(16);
    free(object);
    const size_t marked = (round % 64 + 1) << 47;
    const size_t sizes[] = {48, SIZE_MAX, SIZE_MAX, marked, marked};
    for (size_t index = 0; index < sizeof sizes / sizeof *sizes; index++)
      served += can_allocate(sizes[index]);
  }
  printf("%zu\n", served);
}
