// Wrappers in another file than their callers'.
#include "wrappers.h"

#include <stdlib.h>

static void* checked(void* object) {
  if (object == NULL) abort();
  return object;
}

void* xmalloc(size_t size) {
  void* object = malloc(size);
  if (object == NULL) abort();
  return object;
}
void* xcalloc(size_t count, size_t size) { return checked(calloc(count, size)); }
void* called_once(size_t size) { return checked(malloc(size)); }
void* jumping_malloc(size_t size) { return malloc(size); }
void* traced_malloc(size_t size, const char* file, int line) { return xmalloc(size); }
void* declared_malloc(void* context, size_t size) { return xmalloc(size); }
void* named_malloc(void* context, size_t size) { return xmalloc(size); }
void* context_malloc(void* context, size_t size) { return xmalloc(size); }
int get_memory(void** result, size_t size) { return posix_memalign(result, 16, size); }
