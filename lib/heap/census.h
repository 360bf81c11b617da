// What the heap holds, found by walking it, so that the fast path need count nothing.
#pragma once

#include <cstddef>

namespace cling::heap {

struct Census {
  size_t live_objects = 0;
  size_t live_bytes = 0;
  // Free, and not given back to the kernel. Pages that were never touched are included.
  size_t free_bytes = 0;
  // The part of that which is in wholly free buckets.
  size_t releasable_bytes = 0;
  // The addresses that pools own, with or without pages.
  size_t address_bytes = 0;
};

// Takes no lock, and is exact if no other thread allocates or frees meanwhile.
Census take_census();

}  // namespace cling::heap
