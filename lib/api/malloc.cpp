// The malloc family, with glibc's behaviour at the edges.

#include <malloc.h>

#include <cerrno>
#include <cstdlib>

#include "api/allocation.h"
#include "api/arguments.h"
#include "api/export.h"
#include "api/objects.h"
#include "api/own_functions.h"
#include "api/sized_release.h"
#include "os/pages.h"

using cling::allocate;
using cling::Family;
using cling::Order;
using enum cling::SizeArgument;

// NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)
extern "C" {

CLING_EXPORT void* malloc(size_t size) { return allocate({size}); }

CLING_EXPORT void free(void* object) { cling::release<Family::kMalloc>(object); }

CLING_EXPORT void* calloc(size_t count, size_t element_size) {
  return allocate(Order{cling::size_of_array(count, element_size), kFirstTimesSecond}.zeroed());
}

CLING_EXPORT void* realloc(void* object, size_t size) {
  return object != nullptr ? cling::reallocate<Family::kMalloc>(object, size)
                           : allocate({size, kSecond});
}

CLING_EXPORT void* reallocarray(void* object, size_t count, size_t element_size) {
  const size_t size = cling::size_of_array(count, element_size);
  // A program with a realloc of its own leaves this function to libc, which calls that.
  if (object != nullptr || !cling::is_process_malloc()) return realloc(object, size);
  return allocate({size, kSecondTimesThird});
}

CLING_EXPORT void* memalign(size_t alignment, size_t size) {
  if (!cling::is_memalign_alignment(alignment)) return cling::fail_with(EINVAL);
  return allocate(Order{size, kSecond}.aligned(alignment));
}

CLING_EXPORT int posix_memalign(void** result, size_t alignment, size_t size) {
  if (!cling::is_posix_alignment(alignment)) return EINVAL;
  return cling::deliver(result, allocate(Order{size, kThird}.aligned(alignment)));
}

CLING_EXPORT void* valloc(size_t size) {
  return allocate(Order{size}.aligned(cling::os::page_size()));
}

CLING_EXPORT void* pvalloc(size_t size) {
  return allocate(Order{cling::size_of_pages(size)}.aligned(cling::os::page_size()));
}

CLING_EXPORT void free_sized(void* object, size_t size) {
  if (cling::checks_sizes) cling::check_size(object, Family::kMalloc, size, 1);
  cling::release<Family::kMalloc>(object);
}

CLING_EXPORT void free_aligned_sized(void* object, size_t alignment, size_t size) {
  if (cling::checks_sizes) cling::check_size(object, Family::kMalloc, size, alignment);
  cling::release<Family::kMalloc>(object);
}

CLING_EXPORT size_t malloc_usable_size(void* object) { return cling::usable_size(object); }

CLING_EXPORT int malloc_trim(size_t /*pad*/) { return cling::mode().trim() ? 1 : 0; }

// glibc's settings have no counterpart here. It also reports success for ones that it ignores.
CLING_EXPORT int mallopt(int /*parameter*/, int /*value*/) { return 1; }

#if __has_cpp_attribute(gnu::copy)
#define CLING_ALIAS(target) [[gnu::alias(#target), gnu::copy(target)]]
#else
#define CLING_ALIAS(target) [[gnu::alias(#target)]]
#endif
CLING_EXPORT CLING_ALIAS(memalign) void* aligned_alloc(size_t, size_t);
CLING_EXPORT CLING_ALIAS(malloc) void* __libc_malloc(size_t);
CLING_EXPORT CLING_ALIAS(free) void __libc_free(void*);
CLING_EXPORT CLING_ALIAS(free) void cfree(void*);
CLING_EXPORT CLING_ALIAS(calloc) void* __libc_calloc(size_t, size_t);
CLING_EXPORT CLING_ALIAS(realloc) void* __libc_realloc(void*, size_t);
CLING_EXPORT CLING_ALIAS(reallocarray) void* __libc_reallocarray(void*, size_t, size_t);
CLING_EXPORT CLING_ALIAS(memalign) void* __libc_memalign(size_t, size_t);
CLING_EXPORT CLING_ALIAS(valloc) void* __libc_valloc(size_t);
CLING_EXPORT CLING_ALIAS(pvalloc) void* __libc_pvalloc(size_t);
CLING_EXPORT CLING_ALIAS(mallopt) int __libc_mallopt(int, int);

CLING_ALIAS(malloc) void* cling_own_malloc(size_t) noexcept;
CLING_ALIAS(calloc) void* cling_own_calloc(size_t, size_t) noexcept;
CLING_ALIAS(realloc) void* cling_own_realloc(void*, size_t) noexcept;
CLING_ALIAS(reallocarray) void* cling_own_reallocarray(void*, size_t, size_t) noexcept;
CLING_ALIAS(memalign) void* cling_own_memalign(size_t, size_t) noexcept;
CLING_ALIAS(posix_memalign) int cling_own_posix_memalign(void**, size_t, size_t) noexcept;
CLING_ALIAS(valloc) void* cling_own_valloc(size_t) noexcept;
CLING_ALIAS(pvalloc) void* cling_own_pvalloc(size_t) noexcept;

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)
