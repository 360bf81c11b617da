// What the walks find: live objects by pool, and memory by its use.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <vector>

#include "site/site.h"

namespace cling::capture {

struct Tally {
  static constexpr size_t kMostSizes = 16;

  void add(uint64_t more_objects, uint64_t more_bytes, uint64_t slot_size) {
    objects += more_objects;
    bytes += more_bytes;
    const auto place = std::ranges::lower_bound(slot_sizes, slot_size);
    if (slot_sizes.size() < kMostSizes && (place == slot_sizes.end() || *place != slot_size))
      slot_sizes.insert(place, slot_size);
  }

  uint64_t objects = 0;
  uint64_t bytes = 0;
  // The part of those at one-time addresses.
  uint64_t one_time_objects = 0;
  uint64_t one_time_bytes = 0;
  // Sorted. Those of free slots are included.
  std::vector<uint64_t> slot_sizes;
};

// Bytes with pages. No byte is in two of these.
struct MemoryUse {
  uint64_t live = 0;
  uint64_t free_slots = 0;
  uint64_t retained = 0;
  uint64_t delayed = 0;
  uint64_t quarantined = 0;
  uint64_t meta = 0;
  uint64_t aliases = 0;
};

struct Ledger {
  Tally& operator[](Site site) { return pools[site.id()]; }

  std::map<uint32_t, Tally> pools;
  MemoryUse memory;
};

// Figures that were read at different moments need not agree.
constexpr uint64_t less(uint64_t total, uint64_t part) { return total - std::min(total, part); }

}  // namespace cling::capture
