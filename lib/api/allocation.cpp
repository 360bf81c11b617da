#include "api/allocation.h"

#include <atomic>

#include "api/arguments.h"
#include "api/bypass.h"
#include "api/checks/mismatch.h"
#include "api/deepbind.h"
#include "api/new_failure.h"
#include "site/sites.h"
#include "support/options.h"

namespace cling {
namespace {

// Opens those that the mode allows. False if this thread has no heap, or malloc may not be ours.
bool open_fast_paths(Mode& running) {
  heap::ThreadState& thread = heap::this_thread;
  if (thread.is_settled) [[likely]]
    return true;
  if (thread.own == &heap::no_heap || !is_known_to_be_process_malloc()) return false;
  if (running.allows_fast_allocation()) thread.allocating = thread.own;
  // Operator delete shares the fast path of free.
  if (running.allows_fast_release() && !is_malloc_wrapped()) thread.freeing = thread.own;
  thread.mode_state = running.state_for_fast_paths();
  // While this stays zero the common fast path takes no slot, whatever bin a route names.
  if (options.sample == 0 && running.allows_fast_allocation()) thread.until_sample = INT64_MAX;
  thread.is_settled = true;
  return true;
}

// The thread may have got the route's bin since it last came this way.
site::Destination link_bin(heap::CachedRoute& route, size_t size) {
  const site::Destination destination{route.site(), size == route.exact_size};
  if (destination.is_first_size && route.bin == &heap::no_bin)
    route.bin = &heap::this_thread.allocating->find_bin({route.site(), heap::SizeClass::exact()});
  return destination;
}

site::Destination known_destination(const site::Call& call) {
  // Where malloc may not be ours, a cached route would take calls past the bypass.
  const bool may_cache = open_fast_paths(mode());
  note_allocation_from(call.caller.return_address());
  return may_cache ? heap::follow_and_cache(call.caller, call.size, call.first)
                   : site::follow_routes(call.caller, call.size, call.first);
}

void* ask_mode(site::Destination destination, Order order) {
  if (!destination.site) [[unlikely]]
    return nullptr;
  Mode& running = mode();
  void* object = running.allocate({destination.site, destination.is_first_size, order.is_zeroed,
                                   order.size, order.alignment()});
  open_fast_paths(running);
  if (checks::checks_families && (order.policy.family() != Family::kMalloc || order.is_aligned()))
      [[unlikely]]
    checks::note_origin(object, order.policy.family(), order.alignment());
  return object;
}

}  // namespace

site::Destination learn_destination(const site::Call& call) {
  const int saved_errno = errno;
  const Site site = site::resolve(call.caller, call.size, call.argument, call.first);
  errno = saved_errno;
  return site ? SiteSource::given(site).destination(call.size) : site::Destination();
}

void* allocate_slowly(Order order, SiteSource source, heap::CachedRoute* route, Frame caller) {
  // Pairs with the store to a pool ID that `source` may come from, and so shows its site's record.
  std::atomic_thread_fence(std::memory_order_acquire);
  const bool is_bypassed = route == nullptr && must_bypass(order.policy.bypass());
  // Only an impossible size can match a route that has no first size, or that goes on.
  const bool needs_site = !is_bypassed && order.size <= heap::kLargestObject;

  site::Destination destination;
  if (needs_site && route != nullptr) {
    destination = link_bin(*route, order.size);
  } else if (needs_site && source.is_given()) {
    destination = source.destination(order.size);
  } else if (needs_site) {
    const site::Call call{caller, order.size, order.argument, source.prefix()};
    destination = known_destination(call);
    if (!destination.site) {
      if (void* object = mode().allocate_without_site(call, order.alignment())) return object;
      destination = learn_destination(call);
    }
  }

  do {
    void* object = is_bypassed ? allocate_bypassed(order) : ask_mode(destination, order);
    if (object != nullptr) [[likely]]
      return object;
  } while (handle_failure(order.policy.on_failure, caller.return_address()));
  return fail_with(ENOMEM);
}

}  // namespace cling
