// What has been allocated, in all and by pool. Any thread may update or read any field at any
// time, so figures that are read while others allocate can be a few calls apart.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "site/site.h"

namespace cling::counting {

// Bytes are usable bytes, as malloc_usable_size gives them: only those are known again at free.
struct Usage {
  std::atomic<uint64_t> allocations;
  std::atomic<uint64_t> allocated_bytes;
  std::atomic<uint64_t> live_objects;
  std::atomic<uint64_t> live_bytes;
  std::atomic<uint64_t> peak_bytes;

  void add(size_t bytes);
  void remove(size_t bytes);
};

// The sizes that were asked for.
class Requests {
 public:
  static constexpr size_t kListed = 8;

  void add(size_t size);

  // The first different sizes.
  void for_each_listed(auto visit) const {
    for (const uint64_t entry : inverted_sizes_)
      if (entry != 0) visit(~entry);
  }
  bool has_more() const { return has_more_; }
  uint64_t smallest() const { return ~inverted_smallest_; }
  uint64_t largest() const { return largest_; }

 private:
  // Inverted, so that zero bytes mean "none yet".
  std::array<std::atomic<uint64_t>, kListed> inverted_sizes_;
  std::atomic<uint64_t> inverted_smallest_;
  std::atomic<uint64_t> largest_;
  std::atomic<bool> has_more_;
};

struct PoolCounts {
  Usage usage;
  Requests requests;
};

// Neither may be called with a lock of the heap held.
void count_allocation(Site site, size_t requested, size_t usable);
void count_release(Site site, size_t usable);

const Usage& totals();

// Null for a pool that has served no allocation.
const PoolCounts* counts_of(Site site);

}  // namespace cling::counting
