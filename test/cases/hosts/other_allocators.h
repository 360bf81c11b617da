// The functions of jemalloc and tcmalloc, which the preloaded allocator must bring.
#pragma once

#include <cstddef>
#include <new>

#define WEAK extern "C" [[gnu::weak]]

constexpr int kZero = 0x40;
constexpr int kNoCache = 1 << 8;
constexpr int kFirstArena = 1 << 20;

WEAK void* mallocx(size_t size, int flags);
WEAK void* rallocx(void* object, size_t size, int flags);
WEAK size_t xallocx(void* object, size_t size, size_t extra, int flags);
WEAK size_t sallocx(const void* object, int flags);
WEAK size_t nallocx(size_t size, int flags);
WEAK void dallocx(void* object, int flags);
WEAK void sdallocx(void* object, size_t size, int flags);
WEAK int mallctl(const char* name, void* old, size_t* old_size, void* value, size_t size);
WEAK int mallctlnametomib(const char* name, size_t* parts, size_t* length);
WEAK int mallctlbymib(const size_t* parts, size_t length, void* old, size_t* old_size, void* value,
                      size_t size);
WEAK void malloc_stats_print(void (*write)(void*, const char*), void* context, const char* flags);

WEAK void* tc_malloc(size_t size);
WEAK void* tc_malloc_skip_new_handler(size_t size);
WEAK void* tc_calloc(size_t count, size_t size);
WEAK void* tc_realloc(void* object, size_t size);
WEAK void* tc_memalign(size_t alignment, size_t size);
WEAK int tc_posix_memalign(void** result, size_t alignment, size_t size);
WEAK void* tc_valloc(size_t size);
WEAK void* tc_pvalloc(size_t size);
WEAK void* tc_new(size_t size);
WEAK void* tc_newarray_nothrow(size_t size, const std::nothrow_t&);
WEAK void* tc_new_aligned(size_t size, std::align_val_t);
WEAK void* tc_new_aligned_nothrow(size_t size, std::align_val_t, const std::nothrow_t&);
WEAK void tc_free(void* object);
WEAK void tc_delete_sized(void* object, size_t size);
WEAK size_t tc_malloc_size(void* object);
WEAK size_t tc_nallocx(size_t size, int flags);
WEAK int tc_set_new_mode(int flag);
