#include "heap/census.h"

#include "heap/central.h"

namespace cling::heap {

Census take_census() {
  Census census;
  central::for_each_bucket([&census](const Bucket& bucket) {
    census.address_bytes += bucket.extent().size();
    if (bucket.state == Bucket::State::kShelved) return;
    const size_t live_objects = bucket.slot_count - bucket.count_free();
    const size_t live_bytes = live_objects * bucket.slot_size();
    const size_t held = bucket.is_starter() ? bucket.extent().size() : bucket.resident_bytes();
    census.live_objects += live_objects;
    census.live_bytes += live_bytes;
    if (held > live_bytes) census.free_bytes += held - live_bytes;
    if (live_objects == 0 && !bucket.is_starter()) census.releasable_bytes += held;
  });
  return census;
}

}  // namespace cling::heap
