// The malloc family, with glibc's behaviour at the edges.

#include <malloc.h>

#include <bit>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "api/allocation.h"
#include "api/export.h"
#include "api/own_functions.h"
#include "os/pages.h"

namespace cling {
namespace {

template <SizeArgument kArgument>
void* malloc_slowly(size_t size, heap::Bin& bin, site::Destination known, Frame caller) {
  if (void* object = refill_and_take(bin)) return object;
  return allocate(find_destination(caller, size, kArgument, known), size);
}

void* calloc_slowly(size_t size, heap::Bin& bin, site::Destination known, Frame caller) {
  if (void* object = refill_and_take(bin)) return std::memset(object, 0, size);
  return allocate(find_destination(caller, size, SizeArgument::kFirstTimesSecond, known), size,
                  heap::kMinimumAlignment, true);
}

void* fail_with(int error) {
  errno = error;
  return nullptr;
}

[[gnu::noinline]] size_t usable_size_slowly(const void* object) {
  return object == nullptr ? 0 : mode().inspect(object, Operation::kUsableSize).size;
}

[[gnu::noinline]] void* allocate_aligned(Frame caller, size_t alignment, size_t size,
                                         SizeArgument argument) {
  if (alignment > SIZE_MAX / 2 + 1) return fail_with(EINVAL);
  return allocate(find_destination(caller, size, argument), size, std::bit_ceil(alignment));
}

}  // namespace
}  // namespace cling

using cling::SizeArgument;

// NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)
extern "C" {

CLING_EXPORT void* malloc(size_t size) noexcept {
  return cling::allocate_fast<cling::malloc_slowly<SizeArgument::kFirst>>(size);
}

CLING_EXPORT void free(void* object) noexcept { cling::release(object); }

CLING_EXPORT void* calloc(size_t count, size_t element_size) noexcept {
  size_t size = 0;
  if (__builtin_mul_overflow(count, element_size, &size)) return cling::fail_with(ENOMEM);
  return cling::allocate_fast<cling::calloc_slowly, true>(size);
}

CLING_EXPORT void* realloc(void* object, size_t size) noexcept {
  if (object != nullptr) return cling::reallocate(object, size);
  return cling::allocate_fast<cling::malloc_slowly<SizeArgument::kSecond>>(size);
}

CLING_EXPORT void* reallocarray(void* object, size_t count, size_t element_size) noexcept {
  size_t size = 0;
  if (__builtin_mul_overflow(count, element_size, &size)) return cling::fail_with(ENOMEM);
  // A program with a realloc of its own leaves this function to libc, which calls that.
  if (object != nullptr || !cling::is_process_malloc()) return realloc(object, size);
  return cling::allocate(
      cling::find_destination(CLING_CALLER(), size, SizeArgument::kSecondTimesThird), size);
}

CLING_EXPORT void* memalign(size_t alignment, size_t size) noexcept {
  return cling::allocate_aligned(CLING_CALLER(), alignment, size, SizeArgument::kSecond);
}

CLING_EXPORT int posix_memalign(void** result, size_t alignment, size_t size) noexcept {
  if (alignment < sizeof(void*) || !std::has_single_bit(alignment)) return EINVAL;
  void* object = cling::allocate_aligned(CLING_CALLER(), alignment, size, SizeArgument::kThird);
  if (object == nullptr) return ENOMEM;
  *result = object;
  return 0;
}

CLING_EXPORT void* valloc(size_t size) noexcept {
  return cling::allocate_aligned(CLING_CALLER(), cling::os::page_size(), size,
                                 SizeArgument::kFirst);
}

CLING_EXPORT void* pvalloc(size_t size) noexcept {
  const size_t page = cling::os::page_size();
  if (size > SIZE_MAX - page) return cling::fail_with(ENOMEM);
  return cling::allocate_aligned(CLING_CALLER(), page, cling::align_up(size, page),
                                 SizeArgument::kFirst);
}

// The size and alignment are known from the address, and a wrong one does no harm.
CLING_EXPORT void free_sized(void* object, size_t /*size*/) noexcept { cling::release(object); }

CLING_EXPORT void free_aligned_sized(void* object, size_t /*alignment*/, size_t /*size*/) noexcept {
  cling::release(object);
}

CLING_EXPORT size_t malloc_usable_size(void* object) noexcept {
  const size_t size = cling::heap::usable_size_fast(cling::heap::this_thread.freeing, object);
  return size != 0 ? size : cling::usable_size_slowly(object);
}

CLING_EXPORT int malloc_trim(size_t /*pad*/) noexcept { return cling::mode().trim() ? 1 : 0; }

// glibc's settings have no counterpart here. It also reports success for ones that it ignores.
CLING_EXPORT int mallopt(int /*parameter*/, int /*value*/) noexcept { return 1; }

#if __has_cpp_attribute(gnu::copy)
#define CLING_ALIAS(target) [[gnu::alias(#target), gnu::copy(target)]]
#else
#define CLING_ALIAS(target) [[gnu::alias(#target)]]
#endif
CLING_EXPORT CLING_ALIAS(memalign) void* aligned_alloc(size_t, size_t) noexcept;
CLING_EXPORT CLING_ALIAS(malloc) void* __libc_malloc(size_t) noexcept;
CLING_EXPORT CLING_ALIAS(free) void __libc_free(void*) noexcept;
CLING_EXPORT CLING_ALIAS(free) void cfree(void*) noexcept;
CLING_EXPORT CLING_ALIAS(calloc) void* __libc_calloc(size_t, size_t) noexcept;
CLING_EXPORT CLING_ALIAS(realloc) void* __libc_realloc(void*, size_t) noexcept;
CLING_EXPORT CLING_ALIAS(reallocarray) void* __libc_reallocarray(void*, size_t, size_t) noexcept;
CLING_EXPORT CLING_ALIAS(memalign) void* __libc_memalign(size_t, size_t) noexcept;
CLING_EXPORT CLING_ALIAS(valloc) void* __libc_valloc(size_t) noexcept;
CLING_EXPORT CLING_ALIAS(pvalloc) void* __libc_pvalloc(size_t) noexcept;
CLING_EXPORT CLING_ALIAS(mallopt) int __libc_mallopt(int, int) noexcept;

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
