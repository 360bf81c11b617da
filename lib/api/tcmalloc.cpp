// The functions of gperftools' tcmalloc.h. Its forms of new and delete never call the operators,
// which a program may have defined by them.

#include <malloc.h>

#include <cerrno>

#include "api/allocation.h"
#include "api/arguments.h"
#include "api/export.h"
#include "api/new_failure.h"
#include "api/objects.h"
#include "api/other_allocators.h"
#include "api/statistics.h"
#include "os/pages.h"

using namespace cling;
using enum SizeArgument;

namespace {

constexpr Policy kPlain{Entry::kExtension, OnFailure::kFollowNewMode};
constexpr Policy kThrowing{Entry::kExtension, OnFailure::kThrow};
constexpr Policy kNothrow{Entry::kExtension, OnFailure::kCallHandler};

}  // namespace

CLING_INTERPOSER void* tc_malloc(size_t size) noexcept { return allocate({size, kFirst, kPlain}); }

CLING_INTERPOSER void* tc_malloc_skip_new_handler(size_t size) noexcept {
  return allocate({size, kFirst, extension::kPolicy});
}

CLING_INTERPOSER void* tc_calloc(size_t count, size_t size) noexcept {
  if (__builtin_mul_overflow(count, size, &size)) return fail_with(ENOMEM);
  return allocate(Order{size, kFirstTimesSecond, kPlain}.zeroed());
}

CLING_INTERPOSER void* tc_realloc(void* object, size_t size) noexcept {
  if (object == nullptr) return allocate({size, kSecond, kPlain});
  do {
    void* resized = reallocate(object, size);
    if (resized != nullptr || size == 0) return resized;
  } while (handle_failure(kPlain.on_failure, CLING_CALLER().return_address()));
  return fail_with(ENOMEM);
}

CLING_INTERPOSER void* tc_memalign(size_t alignment, size_t size) noexcept {
  if (!is_memalign_alignment(alignment)) return fail_with(EINVAL);
  return allocate(Order{size, kSecond, kPlain}.aligned(alignment));
}

CLING_INTERPOSER int tc_posix_memalign(void** result, size_t alignment, size_t size) noexcept {
  if (!is_posix_alignment(alignment)) return EINVAL;
  return deliver(result, allocate(Order{size, kThird, kPlain}.aligned(alignment)));
}

CLING_INTERPOSER void* tc_valloc(size_t size) noexcept {
  return allocate(Order{size, kFirst, kPlain}.aligned(os::page_size()));
}

CLING_INTERPOSER void* tc_pvalloc(size_t size) noexcept {
  size = size_of_pages(std::max<size_t>(size, 1));
  if (size == SIZE_MAX) return fail_with(ENOMEM);
  return allocate(Order{size, kFirst, kPlain}.aligned(os::page_size()));
}

// Callers pass a std::align_val_t as a size, and a std::nothrow_t as a last argument that is
// unused.

CLING_INTERPOSER void* tc_new(size_t size) { return allocate({size, kFirst, kThrowing}); }

CLING_INTERPOSER void* tc_new_nothrow(size_t size) noexcept {
  return allocate({size, kFirst, kNothrow});
}

CLING_INTERPOSER void* tc_new_aligned(size_t size, size_t alignment) {
  return allocate(Order{size, kFirst, kThrowing}.aligned(alignment));
}

CLING_INTERPOSER void* tc_new_aligned_nothrow(size_t size, size_t alignment) noexcept {
  return allocate(Order{size, kFirst, kNothrow}.aligned(alignment));
}

CLING_INTERPOSER void tc_free(void* object) noexcept { release(object); }

// The size and alignment are known from the address.
#define CLING_SAME_AS(target) CLING_INTERPOSER [[gnu::alias(#target)]]
CLING_SAME_AS(tc_new) void* tc_newarray(size_t);
CLING_SAME_AS(tc_new_nothrow) void* tc_newarray_nothrow(size_t) noexcept;
CLING_SAME_AS(tc_new_aligned) void* tc_newarray_aligned(size_t, size_t);
CLING_SAME_AS(tc_new_aligned_nothrow) void* tc_newarray_aligned_nothrow(size_t, size_t) noexcept;
CLING_SAME_AS(tc_free) void tc_cfree(void*) noexcept;
CLING_SAME_AS(tc_free) void tc_free_sized(void*) noexcept;
CLING_SAME_AS(tc_free) void tc_free_aligned_sized(void*) noexcept;
CLING_SAME_AS(tc_free) void tc_delete(void*) noexcept;
CLING_SAME_AS(tc_free) void tc_delete_sized(void*) noexcept;
CLING_SAME_AS(tc_free) void tc_delete_nothrow(void*) noexcept;
CLING_SAME_AS(tc_free) void tc_delete_aligned(void*) noexcept;
CLING_SAME_AS(tc_free) void tc_delete_sized_aligned(void*) noexcept;
CLING_SAME_AS(tc_free) void tc_delete_aligned_nothrow(void*) noexcept;
CLING_SAME_AS(tc_free) void tc_deletearray(void*) noexcept;
CLING_SAME_AS(tc_free) void tc_deletearray_sized(void*) noexcept;
CLING_SAME_AS(tc_free) void tc_deletearray_nothrow(void*) noexcept;
CLING_SAME_AS(tc_free) void tc_deletearray_aligned(void*) noexcept;
CLING_SAME_AS(tc_free) void tc_deletearray_sized_aligned(void*) noexcept;
CLING_SAME_AS(tc_free) void tc_deletearray_aligned_nothrow(void*) noexcept;

CLING_INTERPOSER size_t tc_malloc_size(void* object) noexcept { return usable_size(object); }

// tcmalloc's own would abort for an object of ours.
// NOLINTNEXTLINE(readability-identifier-naming)
CLING_SAME_AS(tc_malloc_size) size_t MallocExtension_GetAllocatedSize(void*) noexcept;

CLING_INTERPOSER size_t tc_nallocx(size_t size, int flags) noexcept {
  return extension::promised_size(size, flags);
}

CLING_INTERPOSER int tc_set_new_mode(int flag) noexcept { return new_mode.exchange(flag); }
CLING_INTERPOSER int tc_query_new_mode() noexcept { return new_mode; }

// The release whose interface this is.
CLING_INTERPOSER const char* tc_version(int* major, int* minor, const char** patch) noexcept {
  if (major != nullptr) *major = 2;
  if (minor != nullptr) *minor = 16;
  if (patch != nullptr) *patch = "";
  return "gperftools 2.16 (Cling)";
}

CLING_INTERPOSER int tc_mallopt(int /*parameter*/, int /*value*/) noexcept { return 1; }
CLING_INTERPOSER void tc_malloc_stats() noexcept { print_statistics(); }
CLING_INTERPOSER GlibcInfo tc_mallinfo() noexcept { return glibc_info(); }
CLING_INTERPOSER GlibcInfo2 tc_mallinfo2() noexcept { return glibc_info2(); }
