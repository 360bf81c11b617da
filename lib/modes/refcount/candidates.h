// The freed objects that have no count, and that a batch will release unless a stack or an open
// card points to them. All of this is guarded by scan::lock().
#pragma once

#include <algorithm>

#include "modes/refcount/shadow.h"
#include "scan/retired.h"

namespace cling::refcount {

// It holds addresses, so it must lie in the meta-heap.
class Candidates {
 public:
  [[gnu::always_inline]] void add(Extent objects) {
    if (objects.size() > kLargestWithBits) [[unlikely]]
      return add_without_bits(objects);
    any_shadow_word<1>(objects, [&](uintptr_t at, uint64_t mask) {
      // To add a region would take addresses, just when the program may have run out of them.
      if (Region* region = shadow.find(at)) [[likely]]
        region->candidates_at(at) |= mask;
      else
        add_without_bits(objects);
      return false;
    });
  }

  // For each bucket that had candidates. It may remove those of others too.
  void remove_all_in(Extent bucket) {
    others_ = {};
    if (bucket.size() > kLargestWithBits) return;
    any_shadow_word<1>(bucket, [](uintptr_t at, uint64_t) {
      if (Region* region = shadow.find(at)) region->candidates_at(at) = 0;
      return false;
    });
  }

  // Spares any candidate that `address` points into.
  [[gnu::always_inline]] void mark(uintptr_t address) const {
    Region* region = shadow.find(address);
    if ((region != nullptr && (region->candidates_at(address) >> bit_of(address) & 1) != 0) ||
        address - others_.begin < others_.size()) [[unlikely]]
      scan::RetiredSet::mark(address);
  }

  // Whether a card has part of one that has bits.
  [[gnu::always_inline]] static bool are_in_card(Region& region, uintptr_t card) {
    static_assert(kCardSize / kGranuleSize == 8);
    return static_cast<uint8_t>(region.candidates_at(card) >> bit_of(card)) != 0;
  }

 private:
  // Only a range is larger. It may never have had pages, and its bits would take some.
  static constexpr size_t kLargestWithBits = 4 * kMiB;

  static unsigned bit_of(uintptr_t address) { return address / kGranuleSize % 64; }

  void add_without_bits(Extent objects) {
    others_ = {std::min(others_.empty() ? objects.begin : others_.begin, objects.begin),
               std::max(others_.end, objects.end)};
  }

  // Spans all that have no bits.
  Extent others_;
};

}  // namespace cling::refcount
