// What the heap holds, found by walking it, so that the fast path need count nothing.
#pragma once

#include <cstddef>
#include <cstdint>

#include "support/callback.h"

namespace cling::heap {

struct Bucket;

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

enum class Effort : uint8_t {
  kExact,
  // For callers that ask often: a heap of millions of slots is estimated from a sample of buckets.
  kBounded,
};

// Takes no lock, and is exact if no other thread allocates or frees meanwhile. A mode may correct
// the figures of each bucket.
Census take_census(Effort effort = Effort::kExact);
Census take_census(Effort effort, Callback<void(Bucket&, Census&)> correct);

}  // namespace cling::heap
