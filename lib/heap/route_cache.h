// One thread's copies of the routes that it uses, each with the bin that it ends in.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <span>

#include "heap/bin.h"
#include "os/processor.h"
#include "site/hops.h"
#include "site/routes.h"

namespace cling::heap {

// Only the owner fills an entry. Any thread may clear the key, under the heap's lock.
struct CachedRoute {
  // For a route that ends its chain.
  Site site() const { return Site(onward); }

  // Into a table that is no smaller, where a hop's guess is wrong and harmless.
  void copy_from(const CachedRoute& other) {
    key = other.key.load();
    exact_size = other.exact_size;
    bin = other.bin;
    hop = other.hop;
    onward = other.onward;
  }

  std::atomic<uint64_t> key;
  // The site's first size, or SIZE_MAX. A route that goes on has the upper bits of the next key
  // here instead, which is also a size that no allocation can have.
  uint64_t exact_size;
  // For `exact_size`. It is no_bin where the fast path is off, and until the thread has that bin.
  Bin* bin;
  site::Hop hop;
  // The site's number; or where in the table the hop led last time.
  uint32_t onward;
};
static_assert(site::route_key(1, 0) > kLargestObject);

// A key has two places, in one cache line. Thread-local storage holds this by value, which saves a
// load.
class RouteView {
 public:
  constexpr RouteView() = default;
  explicit RouteView(std::span<CachedRoute> entries)
      : entries_(entries.data()), offset_mask_(entries.size_bytes() - sizeof(CachedRoute)) {}

  // Null if `key` is absent.
  [[gnu::always_inline]] CachedRoute* find(uint64_t key) const {
    // Relaxed: a key is cleared before the code that it stands for is replaced.
    CachedRoute* entry = first_place(key);
    if (!os::holds(entry->key, key)) [[unlikely]] {
      entry = &other_place(*entry);
      if (!os::holds(entry->key, key)) return nullptr;
    }
    if (entry == nullptr) __builtin_unreachable();
    return entry;
  }

  struct End {
    CachedRoute* route;
    bool is_first_size;
  };
  // The route that the call to the running function ends in, if it is cached and serves this size:
  // one look-up for each frame, and one load from the stack for each wrapper.
  [[gnu::always_inline]] End follow(uint64_t first_key, size_t size) const {
    CachedRoute* route = find(first_key);
    if (route == nullptr) [[unlikely]]
      return {};
    if (route->exact_size == size) [[likely]]
      return {route, true};
    // Otherwise the compiler keeps that size in a register, which is one instruction more above.
    asm("" : "+r"(route));
    site::Hopper hopper(CLING_CALLER_AGAIN());
    for (uintptr_t address = 0; hopper.take(route->hop, address);) {
      route = find_after(*route, route->exact_size | address);
      if (route == nullptr) [[unlikely]]
        return {};
      if (route->exact_size == size) return {route, true};
    }
    return {route->hop == site::Hop::kArrived ? route : nullptr, false};
  }

  // For any thread, under the heap's lock. Unlike find(), it is sequentially consistent.
  void forget(uint64_t key) const;

  // Where to store `key`. If both places are taken, the low bit of `chance` picks one.
  CachedRoute& place_for(uint64_t key, size_t chance) const;

  std::span<CachedRoute> entries() const {
    return {entries_, offset_mask_ / sizeof(CachedRoute) + 1};
  }
  bool has_table() const { return entries_ != nothing.data(); }

 private:
  // As find(). Most hops lead where they did last time, and the processor can follow that guess
  // without waiting for the key. Real programs gain more by that than by fewer instructions.
  [[gnu::always_inline]] CachedRoute* find_after(CachedRoute& from, uint64_t key) const {
    CachedRoute* entry = pointer_to<CachedRoute>(address_of(entries_) + from.onward);
    if (!os::holds(entry->key, key)) [[unlikely]] {
      entry = find(key);
      if (entry == nullptr) return nullptr;
      from.onward = static_cast<uint32_t>(address_of(entry) - address_of(entries_));
    }
    if (entry == nullptr) __builtin_unreachable();
    return entry;
  }
  [[gnu::always_inline]] CachedRoute* first_place(uint64_t key) const {
    return pointer_to<CachedRoute>(address_of(entries_) + (key * spread_ >> 40 & offset_mask_));
  }
  [[gnu::always_inline]] static CachedRoute& other_place(const CachedRoute& entry) {
    return *pointer_to<CachedRoute>(address_of(&entry) ^ sizeof(CachedRoute));
  }

  alignas(2 * sizeof(CachedRoute)) static constinit std::array<CachedRoute, 2> nothing;

  CachedRoute* entries_ = nothing.data();
  size_t offset_mask_ = 0;
  // A field, because the multiplication can then take it from memory.
  uint64_t spread_ = 0x9e3779b97f4a7c15U;
};

// As site::follow_routes(), and copies the routes on the way into this thread's cache.
site::Destination follow_and_cache(Frame caller, size_t size, site::Prefix first);

// Removes a route that no longer holds from every thread's cache.
void forget_route(uint64_t key);

}  // namespace cling::heap
