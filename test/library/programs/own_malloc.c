// A program with a malloc of its own, which uses jemalloc's functions if it finds them.
#include <stddef.h>
#include <stdio.h>

__attribute__((weak)) void* mallocx(size_t size, int flags);
__attribute__((weak)) void sdallocx(void* object, size_t size, int flags);

static _Alignas(16) char arena[1 << 20];
static size_t used;
static void* last_freed;

void* malloc(size_t size) {
  void* object = arena + used;
  used += (size + 15) / 16 * 16;
  return object;
}

void free(void* object) { last_freed = object; }

int main(void) {
  const void* next = arena + used;
  void* object = mallocx(100, 0);
  sdallocx(object, 100, 0);
  printf("%d %d\n", object == next, last_freed == object);
}
