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

// The common allocation. `frame_record` is the exported function's __builtin_frame_address(0).
// On a miss it ends in kSlow(size, bin, destination, caller).
template <auto kSlow>
[[gnu::always_inline]] inline void* allocate_fast(const void* frame_record, size_t size) {
  const site::Destination destination = site::follow_routes(Frame::above(frame_record), size);
  heap::Bin& bin = fast_bin(destination, size);
  if (const uint64_t slots = bin.free_slots(); slots != 0) [[likely]]
    return bin.take_slot(slots);
  return kSlow(size, bin, destination, Frame::above(frame_record));
}

// The site of a call. Pass what follow_routes() gave, if it was asked. No site if the meta-heap is
// exhausted.
site::Destination find_destination(Frame caller, size_t size, SizeArgument argument,
                                   site::Destination known = {});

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

// Whether this is the address of our own definition.
bool is_own_malloc(void* (*function)(size_t));

}  // namespace cling
