// One thread's copies of the routes that it uses, each with the bin that it ends in.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <span>
#include <tuple>

#include "heap/bin.h"
#include "os/processor.h"
#include "site/routes.h"

namespace cling::heap {

// Only the owner fills an entry. Any thread may clear the key, under the heap's lock.
struct CachedRoute {
  // In place of an exact size. It takes a range, so a request that matches it finds no slot.
  static constexpr uint16_t kNoSize = UINT16_MAX;
  static_assert(kNoSize > kLargestSlot);

  site::Destination destination(size_t size) const {
    return {step ? Site() : site(), size == exact_size};
  }
  Site site() const { return Site(onward); }

  // Into a table that is no smaller, where a step's guess is wrong and harmless.
  void copy_from(const CachedRoute& other) {
    key = other.key.load();
    std::tie(bin, step, onward, exact_size, takes_any_size, awaits_bin) =
        std::tie(other.bin, other.step, other.onward, other.exact_size, other.takes_any_size,
                 other.awaits_bin);
  }

  std::atomic<uint64_t> key;
  // For `exact_size`. It has no slots where the fast path is off.
  Bin* bin;
  site::Step step;
  // The site's number; or, with a step, where in the table that led last time.
  uint32_t onward;
  uint16_t exact_size;
  bool takes_any_size;
  // The fast path is on, but the thread had no bin when it last looked.
  bool awaits_bin;
};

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
      entry = other_place(key);
      if (!os::holds(entry->key, key)) return nullptr;
    }
    if (entry == nullptr) __builtin_unreachable();
    return entry;
  }

  // The same, for the key that the step of `from` has led to. Most steps lead where they did last
  // time, and the processor can follow that guess without waiting for the key.
  [[gnu::always_inline]] CachedRoute* find_after(CachedRoute& from, uint64_t key) const {
    CachedRoute* entry = pointer_to<CachedRoute>(address_of(entries_) + from.onward);
    if (!os::holds(entry->key, key)) {
      entry = find(key);
      if (entry == nullptr) return nullptr;
      from.onward = static_cast<uint32_t>(address_of(entry) - address_of(entries_));
    }
    if (entry == nullptr) __builtin_unreachable();
    return entry;
  }

  // Where to store `key`. If both places are taken, the low bit of `chance` picks one.
  CachedRoute& place_for(uint64_t key, size_t chance) const;

  std::span<CachedRoute> entries() const {
    return {entries_, offset_mask_ / sizeof(CachedRoute) + 1};
  }
  bool has_table() const { return entries_ != nothing.data(); }

 private:
  [[gnu::always_inline]] CachedRoute* first_place(uint64_t key) const {
    return pointer_to<CachedRoute>(address_of(entries_) + (key * spread_ >> 40 & offset_mask_));
  }
  [[gnu::always_inline]] CachedRoute* other_place(uint64_t key) const {
    return pointer_to<CachedRoute>(address_of(first_place(key)) ^ sizeof(CachedRoute));
  }

  alignas(2 * sizeof(CachedRoute)) static constinit std::array<CachedRoute, 2> nothing;

  CachedRoute* entries_ = nothing.data();
  size_t offset_mask_ = 0;
  // A field, because the multiplication can then take it from memory.
  uint64_t spread_ = 0x9e3779b97f4a7c15U;
};

// As site::follow_routes(), and copies the routes on the way into this thread's cache.
site::Destination follow_and_cache(Frame caller, size_t size, site::Prefix first);

// For an entry of this thread's that awaits its bin.
void look_for_bin(CachedRoute& entry);

// Removes a route that no longer holds from every thread's cache.
void forget_route(uint64_t key);

}  // namespace cling::heap
