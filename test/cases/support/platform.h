// What differs between processors and C libraries. The cases themselves have no #if.
#pragma once

#include <malloc.h>
#include <stdio.h>
#include <sys/mman.h>

#if defined(__x86_64__)
#define STUB_HEADER "support/x86_64/stub.h"
#define SWITCHES_HEADER "support/x86_64/switches.h"
#elif defined(__aarch64__)
#define STUB_HEADER "support/aarch64/stub.h"
#define SWITCHES_HEADER "support/aarch64/switches.h"
#endif

#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4
#endif

#ifdef __cplusplus
extern "C" {
#endif

// Where the C library lacks one of glibc's allocation functions, the allocator must bring it.
#ifdef __GLIBC__
#define EARLIEST_SECTION ".preinit_array"
#define HAS_MALLINFO2 __GLIBC_PREREQ(2, 33)
#else
#define EARLIEST_SECTION ".init_array.00001"
#define HAS_MALLINFO2 0
#define M_TRIM_THRESHOLD (-1)
#define M_TOP_PAD (-2)
#define M_MMAP_THRESHOLD (-3)
#define M_ARENA_MAX (-8)
__attribute__((weak)) void* pvalloc(size_t size);
__attribute__((weak)) int malloc_trim(size_t pad);
__attribute__((weak)) int mallopt(int option, int value);
__attribute__((weak)) int malloc_info(int options, FILE* stream);
#endif

#if !HAS_MALLINFO2
struct mallinfo2 {
  size_t figures[10];
};
__attribute__((weak)) struct mallinfo2 mallinfo2(void);
#endif

#ifdef __cplusplus
}
#endif

// Under glibc the function runs before every constructor, the allocator's included. musl has no
// such hook, so there it is the program's first constructor.
#define RUN_EARLY(function) \
  __attribute__((section(EARLIEST_SECTION), used)) static void (*early_##function)(void) = function
