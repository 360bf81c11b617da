/* Another module's use of cling.h, compiled as C90. */
#include "cling.h"

cling_pool library_pool_named(const char* name) { return cling_pool_named(name); }

void* library_allocate_for_caller(size_t size) {
  return cling_malloc_for(CLING_CALLER_ADDRESS, size);
}
