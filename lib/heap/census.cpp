#include "heap/census.h"

#include "heap/block_map.h"
#include "heap/central.h"
#include "support/hash.h"

namespace cling::heap {
namespace {

constexpr size_t kSamples = 2048;
// A mode may read a record for each slot, and reaching a bucket costs as much as this many do.
constexpr size_t kCostOfBucket = 64;
constexpr size_t kLargestBoundedCost = size_t{4} << 20;

Census census_of(const Bucket& bucket) {
  Census census{.address_bytes = bucket.extent().size()};
  if (bucket.state == Bucket::State::kShelved) return census;
  const size_t held = bucket.is_starter() ? bucket.extent().size() : bucket.resident_bytes();
  census.live_objects = bucket.slot_count - bucket.count_free();
  census.live_bytes = census.live_objects * bucket.slot_size();
  census.free_bytes = held - std::min(held, census.live_bytes);
  if (census.live_objects == 0 && !bucket.is_starter()) census.releasable_bytes = held;
  return census;
}

void add(Census& total, const Census& part, double weight) {
  for (auto field : {&Census::live_objects, &Census::live_bytes, &Census::free_bytes,
                     &Census::releasable_bytes, &Census::address_bytes})
    total.*field += static_cast<size_t>(static_cast<double>(part.*field) * weight);
}

// Lays the extents end to end, and looks at one point in each stride. That meets a bucket with a
// chance in proportion to its size, and the weight makes up for it. The points are irregular, in
// case the heap is not, and stay put, so that figures change only with the heap.
void sample_buckets(size_t stride, Callback<void(Bucket&, double weight)> visit) {
  size_t passed = 0;
  size_t index = 0;
  central::for_each_extent([&](Extent extent) {
    for (;; ++index) {
      const size_t offset = index * stride + hash_step(hash_step(1, index), 0) % stride - passed;
      if (offset >= extent.size()) break;
      Bucket* bucket = block_map.find(extent.begin + offset);
      if (bucket == nullptr || !bucket->is_described()) continue;
      const Extent own = bucket->extent();
      if (own.contains(extent.begin + offset))
        visit(*bucket, static_cast<double>(stride) / static_cast<double>(own.size()));
    }
    passed += extent.size();
  });
}

bool is_costly_to_walk(size_t stride) {
  if (stride * kSamples <= kLargestBoundedCost) return false;
  double cost = 0;
  sample_buckets(stride, [&cost](Bucket& bucket, double weight) {
    cost += weight * static_cast<double>(kCostOfBucket + bucket.slot_count);
  });
  return cost > kLargestBoundedCost;
}

}  // namespace

Census take_census(Effort effort) {
  return take_census(effort, [](Bucket&, Census&) {});
}

Census take_census(Effort effort, Callback<void(Bucket&, Census&)> correct) {
  Census total;
  const auto count = [&](Bucket& bucket, double weight) {
    Census census = census_of(bucket);
    if (census.live_objects != 0) correct(bucket, census);
    add(total, census, weight);
  };
  size_t size = 0;
  central::for_each_extent([&size](Extent extent) { size += extent.size(); });
  if (effort == Effort::kBounded && is_costly_to_walk(size / kSamples))
    sample_buckets(size / kSamples, count);
  else
    central::for_each_bucket([&](Bucket& bucket) { count(bucket, 1); });
  return total;
}

}  // namespace cling::heap
