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
    if (objects.size() > kLargestWithBits) [[unlikely]] {
      large_ = {std::min(large_.empty() ? objects.begin : large_.begin, objects.begin),
                std::max(large_.end, objects.end)};
      return;
    }
    any_shadow_word<1>(objects, [](uintptr_t at, uint64_t mask) {
      if (Region* region = shadow.find_or_add(at)) region->candidates_at(at) |= mask;
      return false;
    });
  }

  // For each bucket that had candidates. It may remove those of others too.
  void remove_all_in(Extent bucket) {
    large_ = {};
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
        address - large_.begin < large_.size()) [[unlikely]]
      scan::RetiredSet::mark(address);
  }

  // Whether a card has part of one that is not large.
  [[gnu::always_inline]] static bool are_in_card(Region& region, uintptr_t card) {
    static_assert(kCardSize / kGranuleSize == 8);
    return static_cast<uint8_t>(region.candidates_at(card) >> bit_of(card)) != 0;
  }

 private:
  // Only a range is larger. It may never have had pages, and its bits would take some.
  static constexpr size_t kLargestWithBits = 4 * kMiB;

  static unsigned bit_of(uintptr_t address) { return address / kGranuleSize % 64; }

  // Spans all the larger ones.
  Extent large_;
};

}  // namespace cling::refcount
