// One thread's copies of the routes that it uses, each with the bin that it ends in.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>

#include "heap/bin.h"
#include "site/routes.h"

namespace cling::heap {

// Only the owner fills an entry. Any thread may clear the key, under the heap's lock.
struct CachedRoute {
  // In place of an exact size. It takes a range, so a request that matches it finds no slot.
  static constexpr uint16_t kNoSize = UINT16_MAX;
  static_assert(kNoSize > kLargestSlot);

  site::Destination destination(size_t size) const { return {site, size == exact_size}; }

  std::atomic<uint64_t> key;
  // For `exact_size`. It has no slots where the fast path is off.
  Bin* bin;
  site::Step step;
  Site site;
  uint16_t exact_size;
  bool takes_any_size;
};

// A direct-mapped table. Thread-local storage holds this by value, which saves a load.
class RouteView {
 public:
  constexpr RouteView() = default;
  explicit RouteView(std::span<CachedRoute> entries)
      : entries_(entries.data()), offset_mask_(entries.size_bytes() - sizeof(CachedRoute)) {}

  // The one place where `key` can be.
  [[gnu::always_inline]] CachedRoute& entry_for(uint64_t key) const {
    return *pointer_to<CachedRoute>(address_of(entries_) + (key * spread_ >> 44 & offset_mask_));
  }
  std::span<CachedRoute> entries() const {
    return {entries_, offset_mask_ / sizeof(CachedRoute) + 1};
  }
  bool has_table() const { return entries_ != &nothing; }

 private:
  static constinit CachedRoute nothing;

  CachedRoute* entries_ = &nothing;
  size_t offset_mask_ = 0;
  // A field, because the multiplication can then take it from memory.
  uint64_t spread_ = 0x9e3779b97f4a7c15U;
};

// As site::follow_routes(), and copies the routes on the way into this thread's cache.
site::Destination follow_and_cache(Frame caller, size_t size, site::Prefix first);

// Removes a route that no longer holds from every thread's cache.
void forget_route(uint64_t key);

}  // namespace cling::heap
