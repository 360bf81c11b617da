#pragma once

#include <stddef.h>

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define TYPE(name, size) \
  struct name {          \
    char bytes[size];    \
  }

#ifdef __cplusplus
extern "C" {
#endif

void* xmalloc(size_t size);
void* xcalloc(size_t count, size_t size);
void* called_once(size_t size);
void* jumping_malloc(size_t size);
void* traced_malloc(size_t size, const char* file, int line);
void* declared_malloc(void* context, size_t size) __attribute__((alloc_size(2)));
void* named_malloc(void* context, size_t size);
void* context_malloc(void* context, size_t size);
int get_memory(void** result, size_t size);

#ifdef __cplusplus
}
#endif
