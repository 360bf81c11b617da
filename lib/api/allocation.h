// The one path of every exported allocation function. What the caches of this thread can serve is
// here, and allocation.cpp has the rest.
#pragma once

#include <cstddef>

#include "api/order.h"
#include "api/runtime.h"
#include "heap/heap.h"

namespace cling {

// Finds the site, asks the running mode, and handles failure, with errno set. `route` may be null.
void* allocate_slowly(Order order, SiteSource source, heap::CachedRoute* route, Frame caller);

// The same, after a try of the hardened mode's own fast path, if that is running. It is in
// hardened_path.cpp.
void* allocate_otherwise(Order order, SiteSource source, heap::CachedRoute* route, Frame caller);

// It has no slot if this thread has none, if the order takes a range, or if the fast path is off.
[[gnu::always_inline]] inline heap::Bin& find_bin(site::Destination destination, Order order) {
  const heap::ThreadHeap& heap = *heap::this_thread.allocating;
  if (destination.is_first_size && !order.is_aligned()) [[likely]]
    return heap.find_bin({destination.site, heap::SizeClass::exact()});
  if (order.size > heap::kLargestSlot || order.alignment() > heap::kBlockSize) [[unlikely]]
    return heap::no_bin;
  size_t size = order.size + heap::fast_padding;
  if (order.is_aligned()) size = align_up(std::max<size_t>(size, 1), order.alignment());
  if (order.is_aligned() && size > heap::kLargestSlot) return heap::no_bin;
  return heap.find_bin({destination.site, heap::SizeClass::of_slot(size)});
}

// For the caller of the exported function that this is inlined into.
[[gnu::always_inline]] inline void* allocate(Order order, SiteSource source = kCaller) {
  heap::ThreadState& thread = heap::this_thread;

  // The site, and this thread's bin for it.
  heap::CachedRoute* route = nullptr;
  heap::Bin* bin = &heap::no_bin;
  if (source.is_given()) {
    bin = &find_bin(source.destination(order.size), order);
  } else {
    const auto end = thread.routes.follow(source.first_key(CLING_CALLER()), order.size);
    route = end.route;
    if (end.is_first_size && !order.is_aligned()) [[likely]]
      bin = route->bin;
    else if (route != nullptr)
      bin = &find_bin({route->site(), false}, order);
  }

  // A free slot under its cursor, unless the option sample is due to see this call.
  const uint64_t slots = os::count_down(thread.until_sample) ? 0 : bin->find_slots();
  if (slots == 0) [[unlikely]] {
    ++thread.until_sample;
    return allocate_otherwise(order, source, route, CLING_CALLER_AGAIN());
  }
  void* object = bin->take_slot(slots);
  return order.is_zeroed ? __builtin_memset(object, 0, order.size) : object;
}

// Reads the code of a chain that is not known yet. No site if the meta-heap is exhausted.
site::Destination learn_destination(const site::Call& call);

}  // namespace cling
