// The allocation functions that the Clang plugin calls. Whatever is not an ordinary request to
// Cling's own function goes to the `original` by a tail call, as if there had been no plugin.

#include "api/compiler_abi.h"

#include <atomic>
#include <bit>
#include <cerrno>
#include <cstring>
#include <new>

#include "api/allocation.h"
#include "api/export.h"
#include "api/new.h"
#include "api/own_functions.h"
#include "os/pages.h"
#include "site/sites.h"

namespace cling {
namespace {

using abi::PoolId;

// What a PoolId's cache holds. An exact pool has its site in the low half, and that site's first
// size in the high one. Any other has only high bits: the prefix of its routes, placed as in a key.
class CachedPool {
 public:
  explicit CachedPool(PoolId& id) : bits_(std::atomic_ref(id.cache).load()) {}

  static void remember(PoolId& id, Site site) {
    const size_t size = site::sites[site].first_size;
    const bool has_slots = size != site::kUnknownSize && size <= heap::kLargestSlot;
    std::atomic_ref(id.cache) = (has_slots ? size : UINT32_MAX) << 32 | site.id();
  }
  static void remember(PoolId& id, site::Prefix prefix) {
    std::atomic_ref(id.cache) = site::route_key(prefix, 0);
  }

  Site site() const { return Site(static_cast<uint32_t>(bits_)); }
  site::Destination destination(size_t size) const { return {site(), size == bits_ >> 32}; }
  // Zero until the ID has been used.
  uint64_t key_bits() const { return bits_; }
  site::Prefix prefix() const { return static_cast<site::Prefix>(bits_ >> os::kAddressBits); }

 private:
  uint64_t bits_;
};

void learn(PoolId& id, size_t size) {
  mode();
  const int saved_errno = errno;
  if (const Site site = site::resolve_name(id.hash, id.name, size)) {
    if (id.kind == abi::PoolKind::kExact)
      CachedPool::remember(id, site);
    else
      CachedPool::remember(id, site::prefix_for(site, id.kind == abi::PoolKind::kWrapper));
  }
  errno = saved_errno;
}

// An ID that could not be learned leaves the call to its return addresses.
site::Destination destination_for(PoolId& id, Frame caller, size_t size, SizeArgument argument,
                                  site::Destination known = {}) {
  if (CachedPool(id).key_bits() == 0) learn(id, size);
  const CachedPool pool(id);
  return pool.site() ? destination_of(pool.site(), size)
                     : find_destination(caller, size, argument, known, pool.prefix());
}

site::Destination destination_for_new(PoolId& id, Frame caller, size_t size,
                                      site::Destination known = {}) {
  return is_process_malloc() ? destination_for(id, caller, size, SizeArgument::kFirst, known)
                             : known;
}

template <SizeArgument kArgument, bool kIsZeroed = false>
void* malloc_slowly(size_t size, heap::Bin& bin, site::Destination known, Frame caller,
                    PoolId* id) {
  if (void* object = refill_and_take(bin)) return kIsZeroed ? std::memset(object, 0, size) : object;
  return allocate(destination_for(*id, caller, size, kArgument, known), size,
                  heap::kMinimumAlignment, kIsZeroed);
}

void* new_slowly(size_t size, heap::Bin& bin, site::Destination known, Frame caller, PoolId* id) {
  if (void* object = refill_and_take(bin)) return object;
  return allocate_or_throw(destination_for_new(*id, caller, size, known), size,
                           heap::kMinimumAlignment, caller.return_address());
}

// These two are reached by tail calls, so that an exact pool's fast path needs no frame.
template <auto kSlow, bool kIsZeroed>
[[gnu::noinline]] void* miss(size_t size, PoolId* id, heap::Bin& bin) {
  if (bin.advance()) return take_object<kIsZeroed>(bin, bin.free_slots(), size);
  if (const CachedPool pool(*id); sample::countdown > 1 && pool.site()) {
    heap::Bin& counted = fast_bin<Tier::kCounted>(pool.destination(size), size);
    if (const uint64_t slots = counted.free_slots(); slots != 0) {
      --sample::countdown;
      return take_object<kIsZeroed>(counted, slots, size);
    }
  }
  return kSlow(size, bin, {}, CLING_CALLER(), id);
}

template <auto kSlow, bool kIsZeroed>
[[gnu::noinline]] void* allocate_unwound(size_t size, PoolId* id, uint64_t key_bits) {
  return allocate_fast<kSlow, kIsZeroed>(size, key_bits, id);
}

template <auto kSlow, bool kIsZeroed = false>
[[gnu::always_inline]] inline void* allocate_by_id(size_t size, PoolId* id) {
  const CachedPool pool(*id);
  if (!pool.site()) [[unlikely]] {
    return pool.key_bits() != 0 ? allocate_unwound<kSlow, kIsZeroed>(size, id, pool.key_bits())
                                : miss<kSlow, kIsZeroed>(size, id, heap::no_bin);
  }
  const auto take_from = [=](heap::Bin& bin) __attribute__((always_inline)) {
    const uint64_t slots = bin.free_slots();
    if (slots == 0) [[unlikely]]
      return miss<kSlow, kIsZeroed>(size, id, bin);
    return take_object<kIsZeroed>(bin, slots, size);
  };
  if (pool.destination(size).is_first_size) [[likely]]
    return take_from(fast_bin({pool.site(), true}, size));
  return take_from(fast_bin({pool.site(), false}, size));
}

void* allocate_aligned(PoolId* id, Frame caller, size_t alignment, size_t size,
                       SizeArgument argument) {
  return allocate(destination_for(*id, caller, size, argument), size, alignment);
}

// Null where the original must be called: it is not ours, or it has a new-handler to try.
void* try_new(PoolId* id, uintptr_t original, Frame caller, size_t size, size_t alignment) {
  if (!is_own_new(pointer_to(original)) || !is_process_malloc()) return nullptr;
  return allocate(destination_for_new(*id, caller, size), size, alignment);
}

}  // namespace
}  // namespace cling

using namespace cling;  // NOLINT(google-build-using-namespace)

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {

// Each instrumented file refers to this, so a link without the runtime fails on its name.
CLING_EXPORT extern const char __cling_v1_needs_linking_with_lcling = 0;

CLING_EXPORT void* __cling_v1_malloc(size_t size, PoolId* id, void* (*original)(size_t)) {
  if (original != cling_own_malloc) [[unlikely]]
    return original(size);
  return allocate_by_id<malloc_slowly<SizeArgument::kFirst>>(size, id);
}

CLING_EXPORT void* __cling_v1_calloc(size_t count, size_t element_size, PoolId* id,
                                     void* (*original)(size_t, size_t)) {
  size_t size = 0;
  if (original != cling_own_calloc || __builtin_mul_overflow(count, element_size, &size))
      [[unlikely]]
    return original(count, element_size);
  return allocate_by_id<malloc_slowly<SizeArgument::kFirstTimesSecond, true>, true>(size, id);
}

CLING_EXPORT void* __cling_v1_realloc(void* object, size_t size, PoolId* id,
                                      void* (*original)(void*, size_t)) {
  if (object != nullptr || original != cling_own_realloc) return original(object, size);
  return allocate_by_id<malloc_slowly<SizeArgument::kSecond>>(size, id);
}

CLING_EXPORT void* __cling_v1_reallocarray(void* object, size_t count, size_t element_size,
                                           PoolId* id, void* (*original)(void*, size_t, size_t)) {
  size_t size = 0;
  if (object != nullptr || original != cling_own_reallocarray ||
      __builtin_mul_overflow(count, element_size, &size) || !is_process_malloc())
    return original(object, count, element_size);
  return allocate_by_id<malloc_slowly<SizeArgument::kSecondTimesThird>>(size, id);
}

CLING_EXPORT void* __cling_v1_memalign(size_t alignment, size_t size, PoolId* id,
                                       void* (*original)(size_t, size_t)) {
  if (original != cling_own_memalign || alignment > heap::kLargestObject)
    return original(alignment, size);
  return allocate_aligned(id, CLING_CALLER(), std::bit_ceil(alignment), size,
                          SizeArgument::kSecond);
}

CLING_EXPORT [[gnu::alias("__cling_v1_memalign")]] void* __cling_v1_aligned_alloc(
    size_t alignment, size_t size, PoolId* id, void* (*original)(size_t, size_t));

CLING_EXPORT int __cling_v1_posix_memalign(void** result, size_t alignment, size_t size, PoolId* id,
                                           int (*original)(void**, size_t, size_t)) {
  if (original != cling_own_posix_memalign || alignment < sizeof(void*) ||
      !std::has_single_bit(alignment))
    return original(result, alignment, size);
  void* object = allocate_aligned(id, CLING_CALLER(), alignment, size, SizeArgument::kThird);
  if (object == nullptr) return ENOMEM;
  *result = object;
  return 0;
}

CLING_EXPORT void* __cling_v1_valloc(size_t size, PoolId* id, void* (*original)(size_t)) {
  if (original != cling_own_valloc) return original(size);
  return allocate_aligned(id, CLING_CALLER(), os::page_size(), size, SizeArgument::kFirst);
}

CLING_EXPORT void* __cling_v1_new(size_t size, PoolId* id, void* (*original)(size_t)) {
  if (original != cling_own_new && (original != cling_own_new_array || !has_own_single_new()))
      [[unlikely]]
    return original(size);
  return allocate_by_id<new_slowly>(size, id);
}

CLING_EXPORT void* __cling_v1_new_aligned(size_t size, std::align_val_t alignment, PoolId* id,
                                          void* (*original)(size_t, std::align_val_t)) {
  void* object =
      try_new(id, address_of(original), CLING_CALLER(), size, static_cast<size_t>(alignment));
  return object != nullptr ? object : original(size, alignment);
}

CLING_EXPORT void* __cling_v1_new_nothrow(size_t size, const std::nothrow_t& tag, PoolId* id,
                                          void* (*original)(size_t, const std::nothrow_t&)) {
  void* object = try_new(id, address_of(original), CLING_CALLER(), size, heap::kMinimumAlignment);
  return object != nullptr ? object : original(size, tag);
}

CLING_EXPORT void* __cling_v1_new_aligned_nothrow(size_t size, std::align_val_t alignment,
                                                  const std::nothrow_t& tag, PoolId* id,
                                                  void* (*original)(size_t, std::align_val_t,
                                                                    const std::nothrow_t&)) {
  void* object =
      try_new(id, address_of(original), CLING_CALLER(), size, static_cast<size_t>(alignment));
  return object != nullptr ? object : original(size, alignment, tag);
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
