// The paths that every exported allocation function shares.
#pragma once

#include <cstddef>

#include "api/runtime.h"
#include "heap/heap.h"
#include "site/routes.h"

namespace cling {

// This thread's bin for a request. It has no key and no free slot if there is none yet, if the
// request takes a range, or if the fast path is off.
[[gnu::always_inline]] inline heap::Bin& fast_bin(site::Destination destination, size_t size) {
  heap::BinKey key(destination.site, heap::SizeClass::exact());
  if (!destination.is_first_size) {
    key = size <= heap::kLargestSlot
              ? heap::BinKey(destination.site, heap::SizeClass::of_slot(size))
              : heap::BinKey();
  }
  return heap::this_thread.allocating->find_bin(key);
}

// Gives a slot from `bin` when its cursor has run dry. Null if the general path must try.
void* refill_and_take(heap::Bin& bin);

// Apart from allocate_fast(), so that it needs no register for this.
template <auto kSlow, class... Extra>
[[gnu::noinline]] void* leave_fast_path(size_t size, heap::Bin& bin, const heap::CachedRoute* route,
                                        Frame caller, Extra... extra) {
  return kSlow(size, bin, route == nullptr ? site::Destination() : route->destination(size), caller,
               extra...);
}

// The common allocation, for the caller of the function that this is inlined into: one look-up in
// this thread's cache for each frame, and one load from the stack for each step.
// On a miss it ends in kSlow(size, bin, destination, caller, extra...), where the site may be
// unknown. A call with a pool ID gives the `key_bits` of that ID's prefix.
template <auto kSlow, bool kIsZeroed = false, class... Extra>
[[gnu::always_inline]] inline void* allocate_fast(size_t size, uint64_t key_bits = 0,
                                                  Extra... extra) {
  Frame frame = CLING_CALLER();
  uint64_t key = key_bits | frame.return_address();
  for (;;) {
    const heap::CachedRoute& route = heap::this_thread.routes.entry_for(key);
    // Relaxed: a key is cleared before the code that it stands for is replaced.
    if (route.key.load(std::memory_order_relaxed) != key) [[unlikely]]
      break;
    heap::Bin* bin = route.bin;
    if (route.exact_size != size) {
      if (route.step) {
        frame = route.step.take(frame);
        key = site::route_key(route.step.prefix(), frame.return_address());
        continue;
      }
      if (!route.takes_any_size) [[unlikely]]
        break;
      bin = &fast_bin({route.site, false}, size);
    }

    const uint64_t slots = bin->free_slots();
    if (slots == 0) [[unlikely]]
      return leave_fast_path<kSlow>(size, *bin, &route, Frame::reread(__builtin_frame_address(0)),
                                    extra...);
    void* object = bin->take_slot(slots);
    return kIsZeroed ? __builtin_memset(object, 0, size) : object;
  }
  return leave_fast_path<kSlow>(size, heap::no_bin, nullptr,
                                Frame::reread(__builtin_frame_address(0)), extra...);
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

// As realloc does for an object that is not null.
void* reallocate(void* object, size_t size);

void release_slowly(void* object);

// Null misses in the block map, so it needs no test of its own.
[[gnu::always_inline]] inline void release(void* object) {
  heap::release_fast(heap::this_thread.freeing, object, release_slowly);
}

}  // namespace cling
