// The allocation functions that the Clang plugin calls. Whatever is not an ordinary request to
// Cling's own function goes to the `original` by a tail call, as if there had been no plugin.

#include "api/compiler_abi.h"

#include <atomic>
#include <cerrno>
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

using abi::PoolId;

// An ID that cannot be learned leaves the call to its return addresses.
[[gnu::noinline, gnu::cold]] void* learn_and_allocate(Order order, PoolId& id, Frame caller) {
  mode();
  const int saved_errno = errno;
  SiteSource source = kCaller;
  if (const Site site = site::resolve_name(id.hash, id.name, order.size, caller.return_address())) {
    source = id.kind == abi::PoolKind::kExact
                 ? SiteSource::given(site)
                 : SiteSource::chain(site::prefix_for(site, id.kind == abi::PoolKind::kWrapper));
  }
  errno = saved_errno;
  std::atomic_ref(id.cache) = source.bits();
  return allocate_slowly(order, source, nullptr, caller);
}

[[gnu::always_inline]] inline void* allocate_by_id(Order order, PoolId* id) {
  // Valgrind's malloc has the address of ours.
  if (order.policy.entry == Entry::kMalloc) order.policy = {Entry::kCompiledMalloc};
  // Relaxed: the fast path uses only these bits, and allocate_slowly() starts with a fence.
  const SiteSource source(std::atomic_ref(id->cache).load(std::memory_order_relaxed));
  if (!source.is_given() && source.bits() == 0) [[unlikely]]
    return learn_and_allocate(order, *id, CLING_CALLER_AGAIN());
  return allocate(order, source);
}

// The original is called also if this fails, since it has a new-handler to try.
template <class... Rest>
[[gnu::always_inline]] inline void* new_by_id(PoolId* id, std::align_val_t alignment,
                                              void* (*original)(size_t, Rest...), size_t size,
                                              std::type_identity_t<Rest>... rest) {
  const Order order =
      Order{.size = size, .policy = {Entry::kCompiledNew}}.aligned(static_cast<size_t>(alignment));
  void* object = is_own_new(pointer_to(address_of(original))) ? allocate_by_id(order, id) : nullptr;
  return object != nullptr ? object : original(size, rest...);
}

}  // namespace
}  // namespace cling

using namespace cling;  // NOLINT(google-build-using-namespace)
using enum SizeArgument;

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {

// Each instrumented file refers to this, so a link without the runtime fails on its name.
CLING_EXPORT extern const char __cling_v1_needs_linking_with_lcling = 0;

CLING_EXPORT void* __cling_v1_malloc(size_t size, PoolId* id, void* (*original)(size_t)) {
  if (original != cling_own_malloc) [[unlikely]]
    return original(size);
  return allocate_by_id({size}, id);
}

CLING_EXPORT void* __cling_v1_calloc(size_t count, size_t element_size, PoolId* id,
                                     void* (*original)(size_t, size_t)) {
  if (original != cling_own_calloc) [[unlikely]]
    return original(count, element_size);
  return allocate_by_id(Order{size_of_array(count, element_size), kFirstTimesSecond}.zeroed(), id);
}

CLING_EXPORT void* __cling_v1_realloc(void* object, size_t size, PoolId* id,
                                      void* (*original)(void*, size_t)) {
  if (object != nullptr || original != cling_own_realloc) return original(object, size);
  return allocate_by_id({size, kSecond}, id);
}

CLING_EXPORT void* __cling_v1_reallocarray(void* object, size_t count, size_t element_size,
                                           PoolId* id, void* (*original)(void*, size_t, size_t)) {
  if (object != nullptr || original != cling_own_reallocarray || !is_process_malloc())
    return original(object, count, element_size);
  return allocate_by_id({size_of_array(count, element_size), kSecondTimesThird}, id);
}

CLING_EXPORT void* __cling_v1_memalign(size_t alignment, size_t size, PoolId* id,
                                       void* (*original)(size_t, size_t)) {
  if (original != cling_own_memalign || !is_memalign_alignment(alignment))
    return original(alignment, size);
  return allocate_by_id(Order{size, kSecond}.aligned(alignment), id);
}

CLING_EXPORT [[gnu::alias("__cling_v1_memalign")]] void* __cling_v1_aligned_alloc(
    size_t alignment, size_t size, PoolId* id, void* (*original)(size_t, size_t));

CLING_EXPORT int __cling_v1_posix_memalign(void** result, size_t alignment, size_t size, PoolId* id,
                                           int (*original)(void**, size_t, size_t)) {
  if (original != cling_own_posix_memalign || !is_posix_alignment(alignment))
    return original(result, alignment, size);
  return deliver(result, allocate_by_id(Order{size, kThird}.aligned(alignment), id));
}

CLING_EXPORT void* __cling_v1_valloc(size_t size, PoolId* id, void* (*original)(size_t)) {
  if (original != cling_own_valloc) return original(size);
  return allocate_by_id(Order{size}.aligned(os::page_size()), id);
}

CLING_EXPORT void* __cling_v1_new(size_t size, PoolId* id, void* (*original)(size_t)) {
  if (original == cling_own_new) [[likely]]
    return allocate_by_id({.size = size, .policy = kAsNew}, id);
  if (original != cling_own_new_array || !has_own_single_new()) [[unlikely]]
    return original(size);
  return allocate_by_id({.size = size, .policy = kAsNewArray}, id);
}

CLING_EXPORT void* __cling_v1_new_aligned(size_t size, std::align_val_t alignment, PoolId* id,
                                          void* (*original)(size_t, std::align_val_t)) {
  return new_by_id(id, alignment, original, size, alignment);
}

CLING_EXPORT void* __cling_v1_new_nothrow(size_t size, const std::nothrow_t& tag, PoolId* id,
                                          void* (*original)(size_t, const std::nothrow_t&)) {
  return new_by_id(id, {}, original, size, tag);
}

CLING_EXPORT void* __cling_v1_new_aligned_nothrow(size_t size, std::align_val_t alignment,
                                                  const std::nothrow_t& tag, PoolId* id,
                                                  void* (*original)(size_t, std::align_val_t,
                                                                    const std::nothrow_t&)) {
  return new_by_id(id, alignment, original, size, alignment, tag);
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
