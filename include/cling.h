/* Cling's C API. malloc, free and operator new need none of it. Link with -lcling. */
#ifndef CLING_H
#define CLING_H

#include <stddef.h> /* NOLINT(modernize-deprecated-headers) */
#include <stdint.h> /* NOLINT(modernize-deprecated-headers) */

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* A program may define this to set its own defaults, in the form of CLING_OPTIONS. It runs before
 * any constructor, and must not allocate. */
const char* cling_default_options(void);

/* The name of the running mode: "pool", "hardened", "quarantine", "hardened+quarantine", "detect"
 * or "refcount". */
const char* cling_mode(void);

/* Non-zero if the process's malloc is Cling's. It is not when the library was loaded late, or when
 * the program has a malloc of its own. The functions below then allocate from that malloc. */
int cling_is_active(void);

/* Scans for pointers now, in the modes that do, and returns the bytes made reusable. */
size_t cling_collect(void);

/* Reports the objects that nothing points to, in any mode and with no option, and returns their
 * bytes, or SIZE_MAX if it could not check. It stops the other threads for a while, and is not for
 * signal handlers. */
size_t cling_report_leaks(void);

/* A pool that the program chooses. Its addresses are never used for any other. Look it up once and
 * keep it. Its id is 0 if memory is exhausted, and allocation from it then fails. */
typedef struct cling_pool { /* NOLINT(modernize-use-using) */
  uint32_t id;
} cling_pool;

/* The same name gives the same pool in every library. It appears in reports and profiles. */
cling_pool cling_pool_named(const char* name);
/* The pool of an address, such as that of a static variable. */
cling_pool cling_pool_keyed(const void* key);

/* These fail as malloc does. The alignment must be a power of two, or errno is EINVAL. Use free and
 * realloc on the results; realloc keeps the pool. */
void* cling_pool_malloc(cling_pool pool, size_t size);
void* cling_pool_calloc(cling_pool pool, size_t count, size_t size);
void* cling_pool_aligned_alloc(cling_pool pool, size_t alignment, size_t size);

/* For a wrapper that Cling does not see through: allocates in the pool of its caller.
 *
 *   __attribute__((noinline)) void* arena_get(size_t n) {
 *     return cling_malloc_for(CLING_CALLER_ADDRESS, n);
 *   }
 */
void* cling_malloc_for(const void* caller, size_t size);
#define CLING_CALLER_ADDRESS __builtin_return_address(0)

/* The id of the pool that owns the address, whether its object is live or freed; 0 if none does.
 * For one of a call's first objects it may have to make that pool, and so, like malloc, it is not
 * for signal handlers. */
uint32_t cling_pool_id(const void* pointer);

/* The bytes from this address to the end of the live object that holds it, as malloc_usable_size
 * counts them. SIZE_MAX for an address that is not in one of Cling's objects, and 0 for null. */
size_t malloc_object_size(const void* pointer);

/* The state of the heap. An object's bytes are those that malloc_usable_size gives. */
typedef struct cling_stats { /* NOLINT(modernize-use-using) */
  uint64_t live_objects;
  uint64_t live_bytes;
  uint64_t free_bytes;       /* Free, and not given back to the kernel. */
  uint64_t releasable_bytes; /* The part of that in which whole blocks are free. */
  uint64_t address_bytes;    /* The addresses that are spoken for. Only recovery lowers it. */
  uint64_t reserved_bytes;   /* All of the heap's addresses. */
  uint64_t meta_bytes;       /* Cling's own tables, untouched pages included. */
  uint64_t pools;            /* A call may have none until it has proved busy. */
  uint64_t is_counting; /* 1 under the option stats or profile. Otherwise the next three are 0. */
  uint64_t allocations;
  uint64_t allocated_bytes;
  uint64_t peak_bytes;
  /* Pointer scans, in the modes that make them. These need no option. */
  uint64_t scans;
  uint64_t failed_scans; /* Those of them that could reclaim nothing safely. */
  uint64_t total_pause_nanoseconds;
  uint64_t longest_pause_nanoseconds;
  uint64_t scanned_bytes;
  uint64_t reclaimed_bytes;
  uint64_t pinned_bytes;   /* Freed, and kept out of use by the last scan that did not fail. */
  uint64_t overflow_pools; /* Pools that sites share because a limit was reached. */
} cling_stats;

/* Pass sizeof(cling_stats), since later versions may add fields. It walks the whole heap. */
void cling_get_stats(cling_stats* stats, size_t size);

/* Writes a profile now, to the path of the option profile if `path` is null. %p is the process ID.
 * Returns 0, or -1 and sets errno: to ENOTSUP without the option stats or profile. */
int cling_write_profile(const char* path);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
