#pragma once

#include <algorithm>
#include <cstdlib>

#include "support/case.h"

// Every range that was ever handed out, and to whom. It lives outside the heap.
class Ledger {
 public:
  void record(void* p, size_t size, uintptr_t owner) {
    CHECK(p, "an allocation of %zu bytes failed", size);
    if (count_ == COUNT(ranges_)) fail("setup: the ledger is full");
    if (count_ == 0) scale_ = has_option("mode=detect") ? 1 : 3;
    ranges_[count_++] = {uintptr_t(p) * scale_, (uintptr_t(p) + size) * scale_, owner * scale_};
  }

  void expect_owners_apart() {
    sort();
    CHECK(std::any_of(ranges_, ranges_ + count_,
                      [&](Range r) { return r.owner != ranges_[0].owner; }),
          "setup: there is only one owner");
    Range reach = ranges_[0];
    for (Range* r = ranges_; r < ranges_ + count_; r++) {
      CHECK(r->start >= reach.end || r->owner == reach.owner,
            "%zu bytes at %#zx overlap another owner's %zu bytes at %#zx",
            (r->end - r->start) / scale_, r->start / scale_, (reach.end - reach.start) / scale_,
            reach.start / scale_);
      if (r->end > reach.end) reach = *r;
    }
  }

  void expect_reuse() {
    sort();
    size_t total = 0, distinct = 0, reach = 0;
    for (Range* r = ranges_; r < ranges_ + count_; r++) {
      total += r->end - r->start;
      distinct += std::max(reach, r->end) - std::max(reach, r->start);
      reach = std::max(reach, r->end);
    }
    CHECK(distinct < total / 10, "%zu KiB of requests took %zu KiB of addresses",
          total / scale_ / KIB, distinct / scale_ / KIB);
  }

 private:
  struct Range {
    uintptr_t start, end, owner;
  };
  void sort() {
    qsort(ranges_, count_, sizeof(Range), [](const void* a, const void* b) {
      uintptr_t x = static_cast<const Range*>(a)->start, y = static_cast<const Range*>(b)->start;
      return (x > y) - (x < y);
    });
  }
  Range ranges_[1 << 19];
  size_t count_;
  // Entries are multiplied by this. A scan would take plain ones for pointers and release no
  // address, which would keep any sites apart. Only that keeps them apart in the detect mode.
  size_t scale_;
};

inline Ledger ledger;
