// A stripped shared library that the programs link against. The loader runs its constructor
// before a preloaded allocator's, and its destructor after.
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

void* linked_xmalloc(size_t size);
// The string "early", allocated by the library's constructor.
char* linked_early_string(void);
void linked_call_at_unload(void (*callback)(void));

#ifdef __cplusplus
}
#endif
