// The hardened mode's fast path for allocation. It starts where the common one has found the route.

#include "api/allocation.h"
#include "modes/hardened/slots.h"

namespace cling {
namespace {

using hardened::ThreadState;
namespace slots = hardened::slots;

ThreadState* thread_state() { return static_cast<ThreadState*>(heap::this_thread.mode_state); }

[[gnu::always_inline]] inline heap::Bin& bin_for(size_t size, SiteSource source,
                                                 heap::CachedRoute* route) {
  if (route == nullptr) {
    const site::Destination destination = source.destination(size);
    return slots::find_bin(destination.site, destination.is_first_size, size);
  }
  if (size != route->exact_size) return slots::find_bin(route->site(), false, size);
  if (route->bin == &heap::no_bin) [[unlikely]]
    route->bin = &slots::find_bin(route->site(), true, size);
  return *route->bin;
}

[[gnu::noinline]] void* allocate_with_calls(Order order, SiteSource source,
                                            heap::CachedRoute* route, Frame caller) {
  void* object = order.size != 0 && slots::can_serve(order.size, order.alignment())
                     ? slots::allocate_from(*thread_state(), bin_for(order.size, source, route),
                                            order.size, order.is_zeroed)
                     : nullptr;
  return object != nullptr ? object : allocate_slowly(order, source, route, caller);
}

}  // namespace

void* allocate_otherwise(Order order, SiteSource source, heap::CachedRoute* route, Frame caller) {
  const ThreadState* thread = thread_state();
  if (thread == nullptr || order.is_aligned() || (route == nullptr && !source.is_given()))
    return allocate_slowly(order, source, route, caller);
  if (slots::is_narrow(order.size)) [[likely]] {
    const heap::Bin& bin = bin_for(order.size, source, route);
    if (void* object = slots::allocate_fast(*thread, bin, order.size, order.is_zeroed)) [[likely]]
      return object;
  }
  return allocate_with_calls(order, source, route, caller);
}

}  // namespace cling
