// What Clang's -fsanitize=alloc-token calls in place of each allocation function. A token divides
// the site that unwinding finds. Whatever is not an ordinary request to Cling's own function goes
// to the plain one by a tail call, and so does a request that fails.

#include <malloc.h>

#include <cstdlib>
#include <new>

#include "api/allocation.h"
#include "api/arguments.h"
#include "api/export.h"
#include "api/new.h"
#include "api/own_functions.h"
#include "os/pages.h"
#include "site/sites.h"

namespace cling {
namespace {

// Null where the plain function must be called.
void* try_allocate(Order order, size_t token, Frame caller) {
  if (!is_process_malloc() || order.size > heap::kLargestObject) return nullptr;
  Site site = site::follow_routes(caller, order.size).site;
  if (!site)
    site = learn_destination({caller, order.size, order.argument, site::kEmptyPrefix}).site;
  if (site) site = site::refine(site, token, "", order.size);
  return site ? allocate(order, SiteSource::given(site)) : nullptr;
}

template <auto kOwn, auto kPlain, class... Arguments>
[[gnu::always_inline]] inline void* serve(Order order, size_t token, Arguments... arguments) {
  void* object =
      is_same_function(kOwn, kPlain) ? try_allocate(order, token, CLING_CALLER()) : nullptr;
  return object != nullptr ? object : kPlain(arguments...);
}

template <class Form>
[[gnu::always_inline]] inline void* serve_new(Form* plain, size_t token, size_t alignment,
                                              size_t size, const auto&... extra) {
  const Order order{.size = size, .policy = {Entry::kCompiledNew}};
  void* object = is_own_new(pointer_to(address_of(plain))) && !is_malloc_wrapped()
                     ? try_allocate(order.aligned(alignment), token, CLING_CALLER())
                     : nullptr;
  return object != nullptr ? object : plain(size, extra...);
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
  return serve<cling_own_malloc, malloc>({size}, token, size);
}

CLING_EXPORT void* __alloc_token_calloc(size_t count, size_t size, size_t token) {
  const Order order = Order{size_of_array(count, size), kFirstTimesSecond}.zeroed();
  return serve<cling_own_calloc, calloc>(order, token, count, size);
}

CLING_EXPORT void* __alloc_token_realloc(void* object, size_t size, size_t token) {
  if (object != nullptr) return realloc(object, size);
  return serve<cling_own_realloc, realloc>({size, kSecond}, token, object, size);
}

CLING_EXPORT void* __alloc_token_reallocarray(void* object, size_t count, size_t size,
                                              size_t token) {
  if (object != nullptr) return reallocarray(object, count, size);
  const Order order{size_of_array(count, size), kSecondTimesThird};
  return serve<cling_own_reallocarray, reallocarray>(order, token, object, count, size);
}

CLING_EXPORT void* __alloc_token_memalign(size_t alignment, size_t size, size_t token) {
  const Order order = Order{size, kSecond}.aligned(alignment);
  return serve<cling_own_memalign, memalign>(order, token, alignment, size);
}

CLING_EXPORT void* __alloc_token_aligned_alloc(size_t alignment, size_t size, size_t token) {
  const Order order = Order{size, kSecond}.aligned(alignment);
  return serve<cling_own_memalign, aligned_alloc>(order, token, alignment, size);
}

CLING_EXPORT void* __alloc_token_valloc(size_t size, size_t token) {
  return serve<cling_own_valloc, valloc>(Order{size}.aligned(os::page_size()), token, size);
}

// musl has none of its own.
CLING_EXPORT void* pvalloc(size_t);  // NOLINT(readability-redundant-declaration)

CLING_EXPORT void* __alloc_token_pvalloc(size_t size, size_t token) {
  const Order order = Order{size_of_pages(size)}.aligned(os::page_size());
  return serve<cling_own_pvalloc, pvalloc>(order, token, size);
}

CLING_EXPORT int __alloc_token_posix_memalign(void** result, size_t alignment, size_t size,
                                              size_t token) {
  void* object =
      is_posix_alignment(alignment) && is_same_function(cling_own_posix_memalign, posix_memalign)
          ? try_allocate(Order{size, kThird}.aligned(alignment), token, CLING_CALLER())
          : nullptr;
  return object != nullptr ? deliver(result, object) : posix_memalign(result, alignment, size);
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
