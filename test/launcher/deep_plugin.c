#include <malloc.h>
#include <stdlib.h>

const char* owner(void) { return "plugin"; }
const char* ask_owner(void) { return owner(); }

void* grow(void* object, size_t size) { return realloc(object, size); }
void release(void* object) { free(object); }
size_t size_of(void* object) { return malloc_usable_size(object); }

// One object from each way to allocate, and then a null.
void allocate_each_way(void** objects, size_t size) {
  *objects++ = malloc(size);
  *objects++ = calloc(1, size);
  *objects++ = reallocarray(NULL, 1, size);
  *objects++ = aligned_alloc(64, size);
  *objects++ = memalign(64, size);
  *objects++ = valloc(size);
  *objects++ = pvalloc(size);
  if (posix_memalign(objects++, 64, size) != 0) abort();
  *objects = NULL;
}
