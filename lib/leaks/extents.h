#pragma once

#include <algorithm>

#include "leaks/mapped.h"
#include "support/callback.h"

namespace cling::leaks {

// A set of addresses.
class Extents : public Mapped<Extent> {
 public:
  // Sorts and joins what was added. The other functions need that.
  void settle() {
    const std::span<Extent> all = items();
    std::ranges::sort(all, {}, &Extent::begin);
    size_t count = 0;
    for (const Extent extent : all) {
      if (count != 0 && extent.begin <= all[count - 1].end)
        all[count - 1].end = std::max(all[count - 1].end, extent.end);
      else if (!extent.empty())
        all[count++] = extent;
    }
    keep_first(count);
  }

  // Visits the parts of `whole` in order, as they lie inside the set or outside it.
  void divide(Extent whole, Callback<void(Extent part, bool is_inside)> visit) const {
    const std::span<Extent> all = items();
    auto next = std::ranges::upper_bound(all, whole.begin, {}, &Extent::end);
    for (; next != all.end() && next->begin < whole.end; ++next) {
      if (whole.begin < next->begin) visit({whole.begin, next->begin}, false);
      visit(next->within(whole), true);
      whole.begin = next->end;
    }
    if (!whole.empty()) visit(whole, false);
  }
};

}  // namespace cling::leaks
