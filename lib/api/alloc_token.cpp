// What Clang's -fsanitize=alloc-token calls in place of each allocation function. A token divides
// the site that unwinding finds. Whatever is not an ordinary request to Cling's own function goes
// to the plain one by a tail call, and so does a request that fails.

#include <malloc.h>

#include <bit>
#include <cerrno>
#include <cstdlib>
#include <new>

#include "api/allocation.h"
#include "api/export.h"
#include "api/new.h"
#include "api/own_functions.h"
#include "os/pages.h"
#include "site/sites.h"

namespace cling {
namespace {

// Null where the plain function must be called.
void* try_allocate(size_t token, Frame caller, size_t size, SizeArgument argument,
                   size_t alignment = heap::kMinimumAlignment, bool is_zeroed = false) {
  if (!is_process_malloc() || !std::has_single_bit(alignment)) return nullptr;
  const site::Destination unwound =
      find_destination(caller, size, argument, site::follow_routes(caller, size));
  if (!unwound.site) return nullptr;
  const site::Destination destination =
      destination_of(site::refine(unwound.site, token, "", size), size);
  if (alignment <= heap::kMinimumAlignment && !is_zeroed) {
    const heap::Bin& bin = fast_bin(destination, size);
    if (const uint64_t slots = bin.free_slots(); slots != 0) return bin.take_slot(slots);
  }
  return allocate(destination, size, alignment, is_zeroed);
}

// `request` gives try_allocate() its arguments, and `arguments` are the plain function's.
template <auto kOwn, auto kPlain, class... Arguments>
[[gnu::always_inline]] inline void* serve(const auto& request, Arguments... arguments) {
  void* object = is_same_function(kOwn, kPlain) ? request() : nullptr;
  return object != nullptr ? object : kPlain(arguments...);
}

template <class Form>
[[gnu::always_inline]] inline void* serve_new(Form* plain, size_t token, size_t alignment,
                                              size_t size, const auto&... extra) {
  void* object = is_own_new(pointer_to(address_of(plain)))
                     ? try_allocate(token, CLING_CALLER(), size, SizeArgument::kFirst, alignment)
                     : nullptr;
  return object != nullptr ? object : plain(size, extra...);
}

// A product that overflows becomes a size that fails.
size_t product(size_t count, size_t size) {
  return __builtin_mul_overflow(count, size, &size) ? SIZE_MAX : size;
}

}  // namespace
}  // namespace cling

using namespace cling;  // NOLINT(google-build-using-namespace)
using enum SizeArgument;
using heap::kMinimumAlignment;
using std::align_val_t;
using Nothrow = const std::nothrow_t&;

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {

CLING_EXPORT void* __alloc_token_malloc(size_t size, size_t token) {
  const Frame caller = CLING_CALLER();
  return serve<cling_own_malloc, malloc>([&] { return try_allocate(token, caller, size, kFirst); },
                                         size);
}

CLING_EXPORT void* __alloc_token_calloc(size_t count, size_t size, size_t token) {
  const Frame caller = CLING_CALLER();
  return serve<cling_own_calloc, calloc>(
      [&] {
        return try_allocate(token, caller, product(count, size), kFirstTimesSecond,
                            kMinimumAlignment, true);
      },
      count, size);
}

CLING_EXPORT void* __alloc_token_realloc(void* object, size_t size, size_t token) {
  if (object != nullptr) return realloc(object, size);
  const Frame caller = CLING_CALLER();
  return serve<cling_own_realloc, realloc>(
      [&] { return try_allocate(token, caller, size, kSecond); }, object, size);
}

CLING_EXPORT void* __alloc_token_reallocarray(void* object, size_t count, size_t size,
                                              size_t token) {
  if (object != nullptr) return reallocarray(object, count, size);
  const Frame caller = CLING_CALLER();
  return serve<cling_own_reallocarray, reallocarray>(
      [&] { return try_allocate(token, caller, product(count, size), kSecondTimesThird); }, object,
      count, size);
}

CLING_EXPORT void* __alloc_token_memalign(size_t alignment, size_t size, size_t token) {
  const Frame caller = CLING_CALLER();
  return serve<cling_own_memalign, memalign>(
      [&] { return try_allocate(token, caller, size, kSecond, alignment); }, alignment, size);
}

CLING_EXPORT void* __alloc_token_aligned_alloc(size_t alignment, size_t size, size_t token) {
  const Frame caller = CLING_CALLER();
  return serve<cling_own_memalign, aligned_alloc>(
      [&] { return try_allocate(token, caller, size, kSecond, alignment); }, alignment, size);
}

CLING_EXPORT void* __alloc_token_valloc(size_t size, size_t token) {
  const Frame caller = CLING_CALLER();
  return serve<cling_own_valloc, valloc>(
      [&] { return try_allocate(token, caller, size, kFirst, os::page_size()); }, size);
}

CLING_EXPORT void* __alloc_token_pvalloc(size_t size, size_t token) {
  const Frame caller = CLING_CALLER();
  const size_t page = os::page_size();
  const size_t pages = size > SIZE_MAX - page ? SIZE_MAX : align_up(size, page);
  return serve<cling_own_pvalloc, pvalloc>(
      [&] { return try_allocate(token, caller, pages, kFirst, page); }, size);
}

CLING_EXPORT int __alloc_token_posix_memalign(void** result, size_t alignment, size_t size,
                                              size_t token) {
  void* object =
      alignment >= sizeof(void*) && is_same_function(cling_own_posix_memalign, posix_memalign)
          ? try_allocate(token, CLING_CALLER(), size, kThird, alignment)
          : nullptr;
  if (object == nullptr) return posix_memalign(result, alignment, size);
  *result = object;
  return 0;
}

CLING_EXPORT void* __alloc_token__Znwm(size_t size, size_t token) {
  return serve_new<void*(size_t)>(operator new, token, kMinimumAlignment, size);
}

CLING_EXPORT void* __alloc_token__Znam(size_t size, size_t token) {
  return serve_new<void*(size_t)>(operator new[], token, kMinimumAlignment, size);
}

CLING_EXPORT void* __alloc_token__ZnwmRKSt9nothrow_t(size_t size, Nothrow tag, size_t token) {
  return serve_new<void*(size_t, Nothrow)>(operator new, token, kMinimumAlignment, size, tag);
}

CLING_EXPORT void* __alloc_token__ZnamRKSt9nothrow_t(size_t size, Nothrow tag, size_t token) {
  return serve_new<void*(size_t, Nothrow)>(operator new[], token, kMinimumAlignment, size, tag);
}

CLING_EXPORT void* __alloc_token__ZnwmSt11align_val_t(size_t size, align_val_t alignment,
                                                      size_t token) {
  return serve_new<void*(size_t, align_val_t)>(operator new, token, static_cast<size_t>(alignment),
                                               size, alignment);
}

CLING_EXPORT void* __alloc_token__ZnamSt11align_val_t(size_t size, align_val_t alignment,
                                                      size_t token) {
  return serve_new<void*(size_t, align_val_t)>(operator new[], token,
                                               static_cast<size_t>(alignment), size, alignment);
}

CLING_EXPORT void* __alloc_token__ZnwmSt11align_val_tRKSt9nothrow_t(size_t size,
                                                                    align_val_t alignment,
                                                                    Nothrow tag, size_t token) {
  return serve_new<void*(size_t, align_val_t, Nothrow)>(operator new, token,
                                                        static_cast<size_t>(alignment), size,
                                                        alignment, tag);
}

CLING_EXPORT void* __alloc_token__ZnamSt11align_val_tRKSt9nothrow_t(size_t size,
                                                                    align_val_t alignment,
                                                                    Nothrow tag, size_t token) {
  return serve_new<void*(size_t, align_val_t, Nothrow)>(operator new[], token,
                                                        static_cast<size_t>(alignment), size,
                                                        alignment, tag);
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
