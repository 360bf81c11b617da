// Every replaceable operator new and delete. A program may replace some and not others, so each
// form calls the one that the standard defines it by. Those are tail calls, which keep the site.

#include "api/new.h"

#include <cstdlib>
#include <new>

#include "api/allocation.h"
#include "api/export.h"
#include "api/new_failure.h"

using std::align_val_t;
using std::nothrow_t;

namespace cling {
namespace {

void* try_allocate(site::Destination destination, size_t size, size_t alignment) {
  return is_process_malloc() ? allocate(destination, size, alignment)
                             : allocate_bypassed(size, alignment);
}

site::Destination destination_for_new(Frame caller, size_t size, site::Destination known = {}) {
  return is_process_malloc() ? find_destination(caller, size, SizeArgument::kFirst, known) : known;
}

void* new_slowly(size_t size, heap::Bin& bin, site::Destination known, Frame caller) {
  if (void* object = refill_and_take(bin)) return object;
  return allocate_or_throw(destination_for_new(caller, size, known), size, heap::kMinimumAlignment,
                           caller.return_address());
}

void* new_without_throwing(const NothrowForm& form, bool is_own, Frame caller, size_t size,
                           size_t alignment) {
  if (is_own) {
    if (void* object = try_allocate(destination_for_new(caller, size), size, alignment))
      return object;
  }
  return call_without_throwing(form, size, alignment, caller.return_address());
}

constexpr NothrowForm kSingle{"_ZnwmRKSt9nothrow_t",
                              [](size_t size, size_t) { return operator new(size); }, false};
constexpr NothrowForm kArray{"_ZnamRKSt9nothrow_t",
                             [](size_t size, size_t) { return operator new[](size); }, false};
constexpr NothrowForm kAlignedSingle{
    "_ZnwmSt11align_val_tRKSt9nothrow_t",
    [](size_t size, size_t alignment) { return operator new(size, align_val_t{alignment}); }, true};
constexpr NothrowForm kAlignedArray{
    "_ZnamSt11align_val_tRKSt9nothrow_t",
    [](size_t size, size_t alignment) { return operator new[](size, align_val_t{alignment}); },
    true};

void delete_slowly(void* object) {
  is_process_malloc() ? release_slowly(object) : std::free(object);
}

}  // namespace

void* allocate_or_throw(site::Destination destination, size_t size, size_t alignment,
                        uintptr_t caller) {
  for (;;) {
    if (void* object = try_allocate(destination, size, alignment)) return object;
    handle_new_failure(caller);
  }
}

}  // namespace cling

// Names for our own definitions that nothing can interpose.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wpragmas"
#pragma GCC diagnostic ignored "-Wunknown-warning-option"
#pragma GCC diagnostic ignored "-Wmissing-attributes"
extern "C" {
[[gnu::alias("_Znwm")]] void* cling_own_new(size_t);
[[gnu::alias("_Znam")]] void* cling_own_new_array(size_t);
[[gnu::alias("_ZnwmSt11align_val_t")]] static void* own_aligned_single(size_t, align_val_t);
[[gnu::alias("_ZnamSt11align_val_t")]] static void* own_aligned_array(size_t, align_val_t);
[[gnu::alias("_ZnwmRKSt9nothrow_t")]] static void* own_nothrow_single(size_t,
                                                                      const nothrow_t&) noexcept;
[[gnu::alias("_ZnamRKSt9nothrow_t")]] static void* own_nothrow_array(size_t,
                                                                     const nothrow_t&) noexcept;
[[gnu::alias("_ZnwmSt11align_val_tRKSt9nothrow_t")]] static void* own_nothrow_aligned_single(
    size_t, align_val_t, const nothrow_t&) noexcept;
[[gnu::alias("_ZnamSt11align_val_tRKSt9nothrow_t")]] static void* own_nothrow_aligned_array(
    size_t, align_val_t, const nothrow_t&) noexcept;
}
#pragma GCC diagnostic pop

namespace cling {
namespace {

template <class... Arguments>
bool is_same(void* (*own)(Arguments...), void* (*bound)(Arguments...)) {
  return is_same_function(own, bound);
}

bool has_own_array() {
  return has_own_single_new() && is_same<size_t>(cling_own_new_array, operator new[]);
}
bool has_own_aligned_single() {
  return is_same<size_t, align_val_t>(own_aligned_single, operator new);
}
bool has_own_aligned_array() {
  return has_own_aligned_single() &&
         is_same<size_t, align_val_t>(own_aligned_array, operator new[]);
}

}  // namespace

bool is_own_new(const void* function) {
  const auto is = [function](auto* own) { return address_of(function) == address_of(own); };
  if (is(cling_own_new) || is(own_aligned_single)) return true;
  if (is(cling_own_new_array) || is(own_nothrow_single)) return has_own_single_new();
  if (is(own_aligned_array) || is(own_nothrow_aligned_single)) return has_own_aligned_single();
  if (is(own_nothrow_array)) return has_own_array();
  return is(own_nothrow_aligned_array) && has_own_aligned_array();
}

}  // namespace cling

// Weak, so that a program that links libcling.a can replace them too.
#define CLING_REPLACEABLE CLING_EXPORT [[gnu::weak]]

CLING_REPLACEABLE void* operator new(size_t size) {
  return cling::allocate_fast<cling::new_slowly>(size);
}

CLING_REPLACEABLE void* operator new(size_t size, align_val_t alignment) {
  // Containers such as LLVM's pass their alignment whatever it is.
  if (static_cast<size_t>(alignment) <= cling::heap::kMinimumAlignment)
    return cling::allocate_fast<cling::new_slowly>(size);
  const cling::Frame caller = CLING_CALLER();
  return cling::allocate_or_throw(cling::destination_for_new(caller, size), size,
                                  static_cast<size_t>(alignment), caller.return_address());
}

CLING_REPLACEABLE void* operator new[](size_t size) { return operator new(size); }

CLING_REPLACEABLE void* operator new[](size_t size, align_val_t alignment) {
  return operator new(size, alignment);
}

CLING_REPLACEABLE void* operator new(size_t size, const nothrow_t& /*tag*/) noexcept {
  return cling::new_without_throwing(cling::kSingle, cling::has_own_single_new(), CLING_CALLER(),
                                     size, cling::heap::kMinimumAlignment);
}

CLING_REPLACEABLE void* operator new[](size_t size, const nothrow_t& /*tag*/) noexcept {
  return cling::new_without_throwing(cling::kArray, cling::has_own_array(), CLING_CALLER(), size,
                                     cling::heap::kMinimumAlignment);
}

CLING_REPLACEABLE void* operator new(size_t size, align_val_t alignment,
                                     const nothrow_t& /*tag*/) noexcept {
  return cling::new_without_throwing(cling::kAlignedSingle, cling::has_own_aligned_single(),
                                     CLING_CALLER(), size, static_cast<size_t>(alignment));
}

CLING_REPLACEABLE void* operator new[](size_t size, align_val_t alignment,
                                       const nothrow_t& /*tag*/) noexcept {
  return cling::new_without_throwing(cling::kAlignedArray, cling::has_own_aligned_array(),
                                     CLING_CALLER(), size, static_cast<size_t>(alignment));
}

CLING_REPLACEABLE void operator delete(void* object) noexcept {
  cling::heap::release_fast(cling::heap::this_thread.freeing, object, cling::delete_slowly);
}

CLING_REPLACEABLE void operator delete(void* object, align_val_t /*alignment*/) noexcept {
  cling::heap::release_fast(cling::heap::this_thread.freeing, object, cling::delete_slowly);
}

// NOLINTBEGIN(readability-named-parameter)
CLING_REPLACEABLE void operator delete(void* object, size_t) noexcept { operator delete(object); }
CLING_REPLACEABLE void operator delete(void* object, const nothrow_t&) noexcept {
  operator delete(object);
}
CLING_REPLACEABLE void operator delete[](void* object) noexcept { operator delete(object); }
CLING_REPLACEABLE void operator delete[](void* object, size_t) noexcept {
  operator delete[](object);
}
CLING_REPLACEABLE void operator delete[](void* object, const nothrow_t&) noexcept {
  operator delete[](object);
}
CLING_REPLACEABLE void operator delete(void* object, size_t, align_val_t alignment) noexcept {
  operator delete(object, alignment);
}
CLING_REPLACEABLE void operator delete(void* object, align_val_t alignment,
                                       const nothrow_t&) noexcept {
  operator delete(object, alignment);
}
CLING_REPLACEABLE void operator delete[](void* object, align_val_t alignment) noexcept {
  operator delete(object, alignment);
}
CLING_REPLACEABLE void operator delete[](void* object, size_t, align_val_t alignment) noexcept {
  operator delete[](object, alignment);
}
CLING_REPLACEABLE void operator delete[](void* object, align_val_t alignment,
                                         const nothrow_t&) noexcept {
  operator delete[](object, alignment);
}
// NOLINTEND(readability-named-parameter)
