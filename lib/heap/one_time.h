// Addresses that are handed out once and never again, and so need no site. The supply is bounded.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "heap/census.h"
#include "heap/size_class.h"
#include "os/extent.h"
#include "site/snapshot.h"
#include "support/growing_array.h"

namespace cling::heap::one_time {

// The call that first asked for an object. A realloc keeps it.
struct [[gnu::packed]] Origin {
  const site::Snapshot* snapshot;
  uint32_t size : 24;
  // No two calls have the same.
  uint16_t number;
};

// It does not change, apart from its state.
struct Record {
  enum class State : uint8_t { kLive, kFreed, kSwept };

  size_t size() const { return units * kMinimumAlignment; }
  Extent extent() const { return Extent::at(address, size()); }

  uintptr_t address;
  uint16_t units;
  std::atomic<State> state;
  Origin origin;
};

inline constexpr size_t kMostObjects = 32768;
using Records = GrowingArray<Record, kMostObjects, 32>;

// Whether allocate() is worth a try.
bool could_serve(size_t size, size_t alignment);

// How far the supply has run down, from 1 to 32.
size_t scarcity();

// Zeroed memory, or null, for a request that could_serve(). Both take the central lock.
void* allocate(size_t size, size_t alignment, const site::Snapshot* snapshot);
// For a realloc. The new object has the origin of the old.
void* allocate_successor(size_t size, const Record& old);

// The object, live or not, that holds `address`, or null. No lock.
Record* find(uintptr_t address);

// Takes no lock.
void for_each_live(Callback<void(Extent)> visit);

// False if it was freed before.
[[nodiscard]] bool release(Record& record);

// Gives back the pages that are ahead of need, and those that only freed objects have if so many
// bytes have been freed since last time. True if there were any. It may take the central lock.
bool sweep(size_t least_freed);

void add_to(Census& census);
// See support/layout.h.
void publish();

}  // namespace cling::heap::one_time
