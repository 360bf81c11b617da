// Every replaceable operator new and delete. A program may replace some and not others, so each
// form calls the one that the standard defines it by. Those are tail calls, which keep the site.

#include "api/new.h"

#include <cstdlib>
#include <new>

#include "api/allocation.h"
#include "api/checks/mismatch.h"
#include "api/export.h"
#include "api/new_failure.h"
#include "api/objects.h"
#include "api/sized_release.h"
#include "os/sealed.h"

using std::align_val_t;
using std::nothrow_t;

namespace cling {
namespace {

// The form that defines it is called if that is the program's, or has a new-handler to try.
[[gnu::always_inline]] inline void* new_without_throwing(const NothrowForm& form, Entry entry,
                                                         bool is_own, size_t size,
                                                         align_val_t alignment = {}) {
  const auto bytes = static_cast<size_t>(alignment);
  void* object = is_own ? allocate(Order{.size = size, .policy = {entry}}.aligned(bytes)) : nullptr;
  return object != nullptr
             ? object
             : call_without_throwing(form, is_own, size, bytes, CLING_CALLER().return_address());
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

template <Family kFamily>
[[gnu::noinline]] void delete_slowly(void* object, heap::Bucket* bucket) {
  is_process_malloc() && !is_malloc_wrapped() ? release_slowly<kFamily>(object, bucket)
                                              : std::free(object);
}

// Only for detect.
[[gnu::noinline]] void delete_as(void* object, Family family, size_t alignment) {
  object = checks::check_family(object, Operation::kFree, family, alignment);
  delete_slowly<Family::kAny>(object, heap::block_map.find(address_of(object)));
}

// To keep the alignment until here would cost the fast path an instruction.
[[gnu::noinline]] void delete_aligned_slowly(void* object, heap::Bucket* bucket) {
  checks::checks_families ? delete_as(object, Family::kNew, checks::kAnyAlignment)
                          : delete_slowly<Family::kAny>(object, bucket);
}

// Where the basic forms for arrays go. A jump through one of these costs what one through the
// global offset table does, and so only detect pays for telling arrays apart.
struct ArrayForms {
  void* (*make)(size_t);
  void* (*make_aligned)(size_t, align_val_t);
  void (*destroy)(void*) noexcept;
  void (*destroy_aligned)(void*, align_val_t) noexcept;
};

template <class... Alignment>
void* start_and_make(size_t size, Alignment... alignment);
template <class... Alignment>
void destroy_before_start(void* object, Alignment... alignment) noexcept {
  operator delete(object, alignment...);
}

CLING_SEALED constinit ArrayForms array_forms{start_and_make<>, start_and_make<align_val_t>,
                                              destroy_before_start<>,
                                              destroy_before_start<align_val_t>};

template <class... Alignment>
void* start_and_make(size_t size, Alignment... alignment) {
  mode();
  if constexpr (sizeof...(alignment) == 0)
    return array_forms.make(size);
  else
    return array_forms.make_aligned(size, alignment...);
}

void* make_array(size_t size) { return allocate({.size = size, .policy = kAsNewArray}); }
void* make_aligned_array(size_t size, align_val_t alignment) {
  return allocate(
      Order{.size = size, .policy = kAsNewArray}.aligned(static_cast<size_t>(alignment)));
}
void destroy_array(void* object) noexcept {
  delete_as(object, Family::kNewArray, heap::kMinimumAlignment);
}
void destroy_aligned_array(void* object, align_val_t alignment) noexcept {
  delete_as(object, Family::kNewArray, static_cast<size_t>(alignment));
}

}  // namespace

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
[[gnu::alias("_ZdlPv")]] static void own_delete(void*) noexcept;
[[gnu::alias("_ZdaPv")]] static void own_delete_array(void*) noexcept;
[[gnu::alias("_ZdlPvSt11align_val_t")]] static void own_aligned_delete(void*, align_val_t) noexcept;
[[gnu::alias("_ZdaPvSt11align_val_t")]] static void own_aligned_delete_array(void*,
                                                                             align_val_t) noexcept;
}
#pragma GCC diagnostic pop

namespace cling {
namespace {

template <class... Arguments>
bool is_same(void* (*own)(Arguments...), void* (*bound)(Arguments...)) {
  return is_same_function(own, bound);
}

template <class... Arguments>
bool is_same_delete(void (*own)(Arguments...) noexcept, void (*bound)(Arguments...) noexcept) {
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

// A program's own operator new may ask for any size, and hand out any part of that.
[[gnu::noinline]] void delete_checked(void* object, size_t size) noexcept {
  if (has_own_single_new()) check_size(object, Family::kNew, size, 1);
  operator delete(object);
}
[[gnu::noinline]] void delete_array_checked(void* object, size_t size) noexcept {
  if (has_own_array()) check_size(object, Family::kNewArray, size, 1);
  operator delete[](object);
}
[[gnu::noinline]] void delete_checked(void* object, size_t size, align_val_t alignment) noexcept {
  if (has_own_aligned_single())
    check_size(object, Family::kNew, size, static_cast<size_t>(alignment));
  operator delete(object, alignment);
}
[[gnu::noinline]] void delete_array_checked(void* object, size_t size,
                                            align_val_t alignment) noexcept {
  if (has_own_aligned_array())
    check_size(object, Family::kNewArray, size, static_cast<size_t>(alignment));
  operator delete[](object, alignment);
}

}  // namespace

bool has_own_basic_operators() {
  return has_own_array() && has_own_aligned_array() &&
         is_same_delete<void*>(own_delete, operator delete) &&
         is_same_delete<void*>(own_delete_array, operator delete[]) &&
         is_same_delete<void*, align_val_t>(own_aligned_delete, operator delete) &&
         is_same_delete<void*, align_val_t>(own_aligned_delete_array, operator delete[]);
}

void start_operators() {
  if (checks::checks_families && has_own_basic_operators())
    array_forms = {make_array, make_aligned_array, destroy_array, destroy_aligned_array};
  else
    array_forms = {operator new, operator new, operator delete, operator delete };
}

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
  return cling::allocate({.size = size, .policy = cling::kAsNew});
}

CLING_REPLACEABLE void* operator new(size_t size, align_val_t alignment) {
  const cling::Order order{.size = size, .policy = cling::kAsNew};
  // Containers such as LLVM's pass their alignment whatever it is, and get the plain form's code.
  if (static_cast<size_t>(alignment) <= cling::heap::kMinimumAlignment)
    return cling::allocate(order);
  return cling::allocate(order.aligned(static_cast<size_t>(alignment)));
}

CLING_REPLACEABLE void* operator new[](size_t size) { return cling::array_forms.make(size); }

CLING_REPLACEABLE void* operator new[](size_t size, align_val_t alignment) {
  return cling::array_forms.make_aligned(size, alignment);
}

CLING_REPLACEABLE void* operator new(size_t size, const nothrow_t& /*tag*/) noexcept {
  return cling::new_without_throwing(cling::kSingle, cling::Entry::kNew,
                                     cling::has_own_single_new(), size);
}

CLING_REPLACEABLE void* operator new[](size_t size, const nothrow_t& /*tag*/) noexcept {
  return cling::new_without_throwing(cling::kArray, cling::Entry::kNewArray, cling::has_own_array(),
                                     size);
}

CLING_REPLACEABLE void* operator new(size_t size, align_val_t alignment,
                                     const nothrow_t& /*tag*/) noexcept {
  return cling::new_without_throwing(cling::kAlignedSingle, cling::Entry::kNew,
                                     cling::has_own_aligned_single(), size, alignment);
}

CLING_REPLACEABLE void* operator new[](size_t size, align_val_t alignment,
                                       const nothrow_t& /*tag*/) noexcept {
  return cling::new_without_throwing(cling::kAlignedArray, cling::Entry::kNewArray,
                                     cling::has_own_aligned_array(), size, alignment);
}

CLING_REPLACEABLE void operator delete(void* object) noexcept {
  cling::heap::release_fast(cling::heap::this_thread.freeing, object,
                            cling::delete_slowly<cling::Family::kNew>);
}

CLING_REPLACEABLE void operator delete(void* object, align_val_t /*alignment*/) noexcept {
  cling::heap::release_fast(cling::heap::this_thread.freeing, object, cling::delete_aligned_slowly);
}

// NOLINTBEGIN(readability-named-parameter)
CLING_REPLACEABLE void operator delete(void* object, size_t size) noexcept {
  if (cling::checks_sizes) [[unlikely]]
    return cling::delete_checked(object, size);
  operator delete(object);
}
CLING_REPLACEABLE void operator delete(void* object, const nothrow_t&) noexcept {
  operator delete(object);
}
CLING_REPLACEABLE void operator delete[](void* object) noexcept {
  cling::array_forms.destroy(object);
}
CLING_REPLACEABLE void operator delete[](void* object, size_t size) noexcept {
  if (cling::checks_sizes) [[unlikely]]
    return cling::delete_array_checked(object, size);
  operator delete[](object);
}
CLING_REPLACEABLE void operator delete[](void* object, const nothrow_t&) noexcept {
  operator delete[](object);
}
CLING_REPLACEABLE void operator delete(void* object, size_t size, align_val_t alignment) noexcept {
  if (cling::checks_sizes) [[unlikely]]
    return cling::delete_checked(object, size, alignment);
  operator delete(object, alignment);
}
CLING_REPLACEABLE void operator delete(void* object, align_val_t alignment,
                                       const nothrow_t&) noexcept {
  operator delete(object, alignment);
}
CLING_REPLACEABLE void operator delete[](void* object, align_val_t alignment) noexcept {
  cling::array_forms.destroy_aligned(object, alignment);
}
CLING_REPLACEABLE void operator delete[](void* object, size_t size,
                                         align_val_t alignment) noexcept {
  if (cling::checks_sizes) [[unlikely]]
    return cling::delete_array_checked(object, size, alignment);
  operator delete[](object, alignment);
}
CLING_REPLACEABLE void operator delete[](void* object, align_val_t alignment,
                                         const nothrow_t&) noexcept {
  operator delete[](object, alignment);
}
// NOLINTEND(readability-named-parameter)
