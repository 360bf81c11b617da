#include "api/allocation.h"

#include <malloc.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "api/deepbind.h"
#include "site/sites.h"

namespace cling {
namespace {

constinit thread_local bool is_passing_on = false;
// Whether the mode leaves the heap's frees alone. A thread that only frees has no heap to say so.
constinit Relaxed<bool> is_release_plain = false;

// Opens those that the mode allows. False if this thread has no heap, or malloc may not be ours.
bool open_fast_paths(const Mode& running) {
  heap::ThreadState& thread = heap::this_thread;
  if (thread.is_settled) [[likely]]
    return true;
  if (thread.own == &heap::no_heap || !is_known_to_be_process_malloc()) return false;
  if (running.allows_fast_allocation()) thread.allocating = thread.own;
  if (running.allows_counted_allocation()) thread.sampling = thread.own;
  if (running.allows_fast_release()) thread.freeing = thread.own;
  if (running.allows_fast_release() && !is_release_plain) is_release_plain = true;
  thread.is_settled = true;
  return true;
}

template <class Call>
void pass_on(Call call) {
  is_passing_on = true;
  call();
  is_passing_on = false;
}

// Shrinking never fails. An object that has nowhere to move to stays as it is.
[[gnu::cold]] void* keep_or_fail(void* object, size_t size) {
  if (size <= mode().inspect(object, Operation::kRealloc).size) return object;
  errno = ENOMEM;
  return nullptr;
}

[[gnu::noinline]] void release_with_care(void* object) {
  if (object == nullptr) return;
  if (is_foreign(object)) [[unlikely]]
    return pass_on([object] { std::free(object); });
  site::note_release(object);
  mode().release(object);
}

}  // namespace

// That malloc's free may hand it back to us, and it is then an error.
bool is_foreign(const void* object) {
  return !is_known_to_be_process_malloc() && !is_passing_on && !mode().find(address_of(object));
}

void* refill_and_take(heap::Bin& bin) {
  if (bin.slot_size == 0 || !heap::this_thread.own->refill(bin)) return nullptr;
  return bin.take_slot(bin.free_slots());
}

site::Destination destination_of(Site site, size_t size) {
  return {site, site && size != site::kUnknownSize && site::sites[site].first_size == size};
}

site::Destination find_destination(Frame caller, size_t size, SizeArgument argument,
                                   site::Destination known, site::Prefix first) {
  if (known.site) return known;
  // A route is cached with its bin, so not before it is settled whether the fast path is open.
  const bool may_cache = open_fast_paths(mode());
  note_allocation_from(caller.return_address());
  known = may_cache ? heap::follow_and_cache(caller, size, first)
                    : site::follow_routes(caller, size, first);
  if (known.site) return known;
  const int saved_errno = errno;
  const Site site = site::resolve(caller, size, argument, first);
  errno = saved_errno;
  return destination_of(site, size);
}

void* allocate(site::Destination destination, size_t size, size_t alignment, bool is_zeroed) {
  Mode& running = mode();
  void* object = nullptr;
  if (destination.site) [[likely]]
    object =
        running.allocate({destination.site, destination.is_first_size, is_zeroed, size, alignment});
  if (object == nullptr) [[unlikely]]
    errno = ENOMEM;
  open_fast_paths(running);
  return object;
}

void* allocate_bypassed(size_t size, size_t alignment, bool is_zeroed) {
  if (alignment <= heap::kMinimumAlignment)
    return is_zeroed ? std::calloc(1, size) : std::malloc(size);
  void* object = memalign(alignment, size);
  return object != nullptr && is_zeroed ? std::memset(object, 0, size) : object;
}

void* reallocate(void* object, size_t size) {
  if (size == 0) {
    release(object);
    return nullptr;
  }
  void* moved = nullptr;
  if (is_foreign(object)) [[unlikely]] {
    pass_on([&] { moved = std::realloc(object, size); });
  } else {
    moved = mode().reallocate(object, size);
    if (moved == nullptr) [[unlikely]]
      return keep_or_fail(object, size);
  }
  return moved;
}

void release_slowly(void* object) {
  // The bucket of a module's link_map is watched.
  heap::Bucket* bucket = heap::block_map.find(address_of(object));
  if (bucket == nullptr || bucket->is_watched || !is_known_to_be_process_malloc()) [[unlikely]]
    return release_with_care(object);
  is_release_plain ? heap::release_remotely(object, *bucket)
                   : detail::started_mode->release(object);
}

}  // namespace cling
