#include "modes/counting/counts.h"

#include "site/facts.h"
#include "site/site_table.h"
#include "support/sparse_array.h"

namespace cling::counting {
namespace {

alignas(os::kCacheLineSize) constinit Usage all{};
// It grows under the site lock, which fork already takes.
constinit SparseArray<PoolCounts, site::kSiteCapacity + 1> pools;

void raise_to(std::atomic<uint64_t>& highest, uint64_t value) {
  uint64_t seen = highest;
  while (seen < value && !highest.compare_exchange_weak(seen, value)) {
  }
}

PoolCounts* find_or_make(Site site) {
  if (PoolCounts* pool = pools.find(site.id())) return pool;
  const os::Hold hold(site::site_lock);
  return pools.make(site.id());
}

}  // namespace

void Usage::add(size_t bytes) {
  ++allocations;
  allocated_bytes += bytes;
  ++live_objects;
  raise_to(peak_bytes, live_bytes += bytes);
}

void Usage::remove(size_t bytes) {
  --live_objects;
  live_bytes -= bytes;
}

void Requests::add(size_t size) {
  raise_to(inverted_smallest_, ~size);
  raise_to(largest_, size);
  if (has_more_) return;
  for (std::atomic<uint64_t>& entry : inverted_sizes_) {
    uint64_t seen = entry;
    if (seen == 0 && entry.compare_exchange_strong(seen, ~size)) return;
    if (seen == ~size) return;
  }
  has_more_ = true;
}

void count_allocation(Site site, size_t requested, size_t usable) {
  all.add(usable);
  if (PoolCounts* pool = find_or_make(site)) {
    pool->requests.add(requested);
    pool->usage.add(usable);
  }
}

void count_release(Site site, size_t usable) {
  all.remove(usable);
  // The pool's counts begin late if the meta-heap was once exhausted.
  PoolCounts* pool = pools.find(site.id());
  if (pool != nullptr && pool->usage.live_bytes >= usable && pool->usage.live_objects != 0)
    pool->usage.remove(usable);
}

const Usage& totals() { return all; }

const PoolCounts* counts_of(Site site) {
  const PoolCounts* pool = pools.find(site.id());
  return pool != nullptr && pool->usage.allocations != 0 ? pool : nullptr;
}

}  // namespace cling::counting
