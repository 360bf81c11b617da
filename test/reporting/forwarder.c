// A malloc that passes its calls on, and asks for room for a trailer of its own.
#include <stddef.h>

// NOLINTBEGIN(bugprone-reserved-identifier)
void* __libc_malloc(size_t size);
void __libc_free(void* object);

void* malloc(size_t size) { return __libc_malloc(size + 8); }
void free(void* object) { __libc_free(object); }
// NOLINTEND(bugprone-reserved-identifier)
