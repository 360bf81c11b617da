// The paths that every exported allocation function shares.
#pragma once

#include <cstddef>

#include "api/runtime.h"
#include "heap/heap.h"
#include "modes/sample/sample.h"
#include "site/routes.h"

namespace cling {

// Under sample=N every call misses on the first tier of the fast path, which so pays nothing for
// the option. The second tier does the same, and counts down to the next sample.
enum class Tier : uint8_t { kFirst, kCounted };

// This thread's bin for a request. It has no key and no free slot if there is none yet, if the
// request takes a range, or if the fast path is off.
template <Tier kTier = Tier::kFirst>
[[gnu::always_inline]] inline heap::Bin& fast_bin(site::Destination destination, size_t size) {
  heap::BinKey key(destination.site, heap::SizeClass::exact());
  if (!destination.is_first_size) {
    if (size > heap::kLargestSlot) [[unlikely]]
      return heap::no_bin;
    key = heap::BinKey(destination.site, heap::SizeClass::of_slot(size + heap::fast_padding));
  }
  const heap::ThreadState& thread = heap::this_thread;
  return (kTier == Tier::kFirst ? thread.allocating : thread.sampling)->find_bin(key);
}

// Gives a slot from `bin` when its cursor has run dry. Null if the general path must try.
void* refill_and_take(heap::Bin& bin);

template <bool kIsZeroed>
[[gnu::always_inline]] inline void* take_object(heap::Bin& bin, uint64_t slots, size_t size) {
  void* object = bin.take_slot(slots);
  return kIsZeroed ? __builtin_memset(object, 0, size) : object;
}

// For a request with a cached route and no bin, as all are in a stronger mode. Only a failure needs
// the general path, which tries again.
template <auto kSlow, bool kIsZeroed, class... Extra>
[[gnu::noinline]] void* ask_mode(size_t size, site::Destination known, Frame caller,
                                 Extra... extra) {
  void* object = detail::started_mode->allocate({known.site, known.is_first_size, kIsZeroed, size});
  return object != nullptr ? object : kSlow(size, heap::no_bin, known, caller, extra...);
}

template <auto kSlow, bool kIsZeroed, class... Extra>
[[gnu::noinline]] void* link_and_ask_mode(size_t size, heap::CachedRoute& route, Frame caller,
                                          Extra... extra) {
  heap::look_for_bin(route);
  return ask_mode<kSlow, kIsZeroed>(size, route.destination(size), caller, extra...);
}

// Apart from allocate_fast(), so that it needs no register for this.
template <auto kSlow, bool kIsZeroed, class... Extra>
[[gnu::noinline]] void* leave_fast_path(size_t size, heap::Bin& bin, heap::CachedRoute* route,
                                        Frame caller, Extra... extra) {
  if (bin.advance()) return take_object<kIsZeroed>(bin, bin.free_slots(), size);
  const auto known = route == nullptr ? site::Destination() : route->destination(size);
  if (known.site && &bin == &heap::no_bin) {
    if (known.is_first_size && route->awaits_bin)
      return link_and_ask_mode<kSlow, kIsZeroed>(size, *route, caller, extra...);
    return ask_mode<kSlow, kIsZeroed>(size, known, caller, extra...);
  }
  return kSlow(size, bin, known, caller, extra...);
}

template <auto kSlow, bool kIsZeroed, Tier kTier, class... Extra>
[[gnu::always_inline]] inline void* allocate_from(size_t size, heap::Bin& bin,
                                                  heap::CachedRoute* route, Extra... extra) {
  const uint64_t slots = bin.free_slots();
  // A request with no bin goes on to the sampling layer, which counts it.
  if (kTier == Tier::kCounted && (slots != 0 || (bin.slot_size != 0 && !bin.is_denied)))
    --sample::countdown;
  if (slots == 0) [[unlikely]]
    return leave_fast_path<kSlow, kIsZeroed>(size, bin, route, CLING_CALLER_AGAIN(), extra...);
  return take_object<kIsZeroed>(bin, slots, size);
}

template <auto kSlow, bool kIsZeroed, class... Extra>
[[gnu::noinline]] void* allocate_counted(size_t size, uint64_t key_bits, Extra... extra);

// The common allocation, for the caller of the function that this is inlined into: one look-up in
// this thread's cache for each frame, and one load from the stack for each step.
// On a miss it ends in kSlow(size, bin, destination, caller, extra...), where the site may be
// unknown. A call with a pool ID gives the `key_bits` of that ID's prefix.
template <auto kSlow, bool kIsZeroed = false, Tier kTier = Tier::kFirst, class... Extra>
[[gnu::always_inline]] inline void* allocate_fast(size_t size, uint64_t key_bits = 0,
                                                  Extra... extra) {
  const heap::RouteView& routes =
      kTier == Tier::kFirst ? heap::this_thread.routes : heap::this_thread.sampling->routes;
  heap::CachedRoute* route = routes.find(key_bits | CLING_CALLER().return_address());
  if (route != nullptr && route->exact_size == size) [[likely]]
    return allocate_from<kSlow, kIsZeroed, kTier>(size, *route->bin, route, extra...);

  Frame frame = CLING_CALLER_AGAIN();
  for (const uintptr_t page_end = site::page_end_of(frame); route != nullptr && route->step;) {
    if (!site::step_quickly(route->step.rule(), frame, page_end)) [[unlikely]]
      return leave_fast_path<kSlow, kIsZeroed>(size, heap::no_bin, nullptr, CLING_CALLER_AGAIN(),
                                               extra...);
    route =
        routes.find_after(*route, site::route_key(route->step.prefix(), frame.return_address()));
    if (route != nullptr && route->exact_size == size)
      return allocate_from<kSlow, kIsZeroed, kTier>(size, *route->bin, route, extra...);
  }
  if (route == nullptr || !route->takes_any_size) [[unlikely]] {
    if constexpr (kTier == Tier::kFirst)
      return allocate_counted<kSlow, kIsZeroed>(size, key_bits, extra...);
    return leave_fast_path<kSlow, kIsZeroed>(size, heap::no_bin, nullptr, CLING_CALLER_AGAIN(),
                                             extra...);
  }
  heap::Bin& bin = fast_bin<kTier>({route->site(), false}, size);
  return allocate_from<kSlow, kIsZeroed, kTier>(size, bin, route, extra...);
}

// Reached by a tail call, so it has the same caller.
template <auto kSlow, bool kIsZeroed, class... Extra>
void* allocate_counted(size_t size, uint64_t key_bits, Extra... extra) {
  if (sample::countdown > 1) [[likely]]
    return allocate_fast<kSlow, kIsZeroed, Tier::kCounted>(size, key_bits, extra...);
  return leave_fast_path<kSlow, kIsZeroed>(size, heap::no_bin, nullptr, CLING_CALLER(), extra...);
}

// The site of a call. Pass what the fast path found, if it ran. No site if the meta-heap is
// exhausted.
site::Destination find_destination(Frame caller, size_t size, SizeArgument argument,
                                   site::Destination known = {},
                                   site::Prefix first = site::kEmptyPrefix);

// For a site that did not come from a call.
site::Destination destination_of(Site site, size_t size);

// The general allocation, by the running mode. On failure it sets errno.
void* allocate(site::Destination destination, size_t size,
               size_t alignment = heap::kMinimumAlignment, bool is_zeroed = false);

// The same from the process's malloc, for when is_process_malloc() is false.
void* allocate_bypassed(size_t size, size_t alignment = heap::kMinimumAlignment,
                        bool is_zeroed = false);

// Whether `object` may be from the process's malloc, when that is not ours.
bool is_foreign(const void* object);

// As realloc does for an object that is not null.
void* reallocate(void* object, size_t size);

void release_slowly(void* object);

// Null misses in the block map, so it needs no test of its own.
[[gnu::always_inline]] inline void release(void* object) {
  heap::release_fast(heap::this_thread.freeing, object, release_slowly);
}

}  // namespace cling
