// Mixes malloc and free with the functions of the allocator that it is linked with.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef TCMALLOC
void* tc_malloc(size_t size);
void tc_free(void* object);
size_t MallocExtension_GetAllocatedSize(const void* object);
#define ALLOCATE(size) tc_malloc(size)
#define RELEASE(object) tc_free(object)
#define SIZE_OF(object) MallocExtension_GetAllocatedSize(object)
#else
void* mallocx(size_t size, int flags);
void dallocx(void* object, int flags);
size_t sallocx(const void* object, int flags);
#define ALLOCATE(size) mallocx(size, 0)
#define RELEASE(object) dallocx(object, 0)
#define SIZE_OF(object) sallocx(object, 0)
#endif

void mix(void) {
  size_t sound = 0;
  for (size_t size = 1; size <= 1000; size++) {
    char* text = memset(ALLOCATE(size), 0, size);
    char* copy = strdup(text);
    sound += SIZE_OF(text) >= size && SIZE_OF(copy) >= 1;
    free(text);
    RELEASE(copy);
  }
  printf("%zu\n", sound);
}

int main(void) { mix(); }
