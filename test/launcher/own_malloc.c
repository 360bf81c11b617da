// The least allocator that glibc accepts: it never reuses memory.

#include <stdlib.h>
#include <string.h>

static _Alignas(16) char arena[1 << 22];
static size_t used;

void* malloc(size_t size) {
  if (size > sizeof arena - used) return NULL;
  char* object = arena + used;
  used += (size + 15) & ~(size_t)15;
  return object;
}

void* calloc(size_t count, size_t size) { return malloc(count * size); }

void* realloc(void* old, size_t size) {
  void* object = malloc(size);
  return old && object ? memmove(object, old, size) : object;
}

void free(void* object) { (void)object; }
