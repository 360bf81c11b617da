// The functions of gperftools' tcmalloc.h. Its forms of new and delete never call the operators,
// which a program may have defined by them.

#include <malloc.h>

#include <atomic>
#include <bit>
#include <cerrno>

#include "api/new_failure.h"
#include "api/other_allocators.h"
#include "api/statistics.h"
#include "os/pages.h"

namespace cling {
namespace {

// While it is not zero, tc_malloc and its relatives call the new-handler too.
constinit std::atomic<int> new_mode = 0;

enum class OnFailure : uint8_t { kFollowNewMode, kCallHandler, kThrow };

// Whether to try again.
bool handle_failure(OnFailure policy, Frame caller) {
  if (policy == OnFailure::kThrow) return handle_new_failure(caller.return_address()), true;
  if (policy == OnFailure::kFollowNewMode && new_mode == 0) return false;
  if (try_new_handler(caller.return_address())) return true;
  errno = ENOMEM;
  return false;
}

template <OnFailure kPolicy = OnFailure::kFollowNewMode>
[[gnu::noinline]] void* allocate_or(Frame caller, size_t size, SizeArgument argument,
                                    size_t alignment = heap::kMinimumAlignment,
                                    bool is_zeroed = false, site::Destination known = {}) {
  for (;;) {
    void* object = extension::allocate(caller, size, argument, alignment, is_zeroed, known);
    if (object != nullptr || !handle_failure(kPolicy, caller)) return object;
  }
}

template <OnFailure kPolicy>
void* new_aligned(Frame caller, size_t size, size_t alignment) {
  return allocate_or<kPolicy>(caller, size, SizeArgument::kFirst, alignment);
}

void* fail_with(int error) {
  errno = error;
  return nullptr;
}

}  // namespace
}  // namespace cling

using namespace cling;

CLING_INTERPOSER void* tc_malloc(size_t size) noexcept {
  return allocate_fast<extension::allocate_slowly<allocate_or<>>>(size);
}

CLING_INTERPOSER void* tc_malloc_skip_new_handler(size_t size) noexcept {
  return allocate_fast<extension::allocate_slowly<extension::allocate>>(size);
}

CLING_INTERPOSER void* tc_calloc(size_t count, size_t size) noexcept {
  if (__builtin_mul_overflow(count, size, &size)) return fail_with(ENOMEM);
  return allocate_or(CLING_CALLER(), size, SizeArgument::kFirstTimesSecond, heap::kMinimumAlignment,
                     true);
}

CLING_INTERPOSER void* tc_realloc(void* object, size_t size) noexcept {
  if (object == nullptr) return allocate_or(CLING_CALLER(), size, SizeArgument::kSecond);
  for (;;) {
    void* resized = reallocate(object, size);
    if (resized != nullptr || size == 0 ||
        !handle_failure(OnFailure::kFollowNewMode, CLING_CALLER()))
      return resized;
  }
}

CLING_INTERPOSER void* tc_memalign(size_t alignment, size_t size) noexcept {
  if (alignment > SIZE_MAX / 2 + 1) return fail_with(EINVAL);
  return allocate_or(CLING_CALLER(), size, SizeArgument::kSecond, std::bit_ceil(alignment));
}

CLING_INTERPOSER int tc_posix_memalign(void** result, size_t alignment, size_t size) noexcept {
  if (alignment < sizeof(void*) || !std::has_single_bit(alignment)) return EINVAL;
  void* object = allocate_or(CLING_CALLER(), size, SizeArgument::kThird, alignment);
  if (object == nullptr) return ENOMEM;
  *result = object;
  return 0;
}

CLING_INTERPOSER void* tc_valloc(size_t size) noexcept {
  return allocate_or(CLING_CALLER(), size, SizeArgument::kFirst, os::page_size());
}

CLING_INTERPOSER void* tc_pvalloc(size_t size) noexcept {
  const size_t page = os::page_size();
  if (size > SIZE_MAX - page) return fail_with(ENOMEM);
  return allocate_or(CLING_CALLER(), align_up(std::max(size, page), page), SizeArgument::kFirst,
                     page);
}

// Callers pass a std::align_val_t as a size, and a std::nothrow_t as a last argument that is
// unused.

CLING_INTERPOSER void* tc_new(size_t size) {
  return allocate_fast<extension::allocate_slowly<allocate_or<OnFailure::kThrow>>>(size);
}

CLING_INTERPOSER void* tc_new_nothrow(size_t size) noexcept {
  return allocate_fast<extension::allocate_slowly<allocate_or<OnFailure::kCallHandler>>>(size);
}

CLING_INTERPOSER void* tc_new_aligned(size_t size, size_t alignment) {
  return new_aligned<OnFailure::kThrow>(CLING_CALLER(), size, alignment);
}

CLING_INTERPOSER void* tc_new_aligned_nothrow(size_t size, size_t alignment) noexcept {
  return new_aligned<OnFailure::kCallHandler>(CLING_CALLER(), size, alignment);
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

CLING_INTERPOSER size_t tc_malloc_size(void* object) noexcept {
  return extension::usable_size(object);
}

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
CLING_INTERPOSER struct mallinfo tc_mallinfo() noexcept { return glibc_info(); }
CLING_INTERPOSER struct mallinfo2 tc_mallinfo2() noexcept { return glibc_info2(); }
