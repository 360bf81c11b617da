// Finding and reading every place where the program may keep a pointer.
#pragma once

#include <cstddef>
#include <span>

#include "os/used_pages.h"
#include "scan/filter.h"
#include "scan/scratch.h"
#include "scan/target.h"
#include "support/health.h"

namespace cling::scan {

class Roots {
 public:
  struct Found {
    Health::ScanFailure failure = Health::ScanFailure::kNone;
    size_t bytes_read = 0;
    size_t mappings = 0;
  };

  // Allocates what search() needs, so it comes before the threads stop.
  void prepare(Target& target);
  // Makes room for somewhat more than this many excluded extents.
  void reserve(size_t count) { excluded_.grow_to(count + count / 8 + 64); }

  // With the threads stopped, marks in `target` each word of each root that `filter` holds. It
  // leaves out what is unwritten within `tracked`; see early_marking.h.
  Found search(Target& target, const Filter& filter, std::span<const Extent> tracked);

  // For tests: do without the better ways to find used pages, as on an older kernel.
  void use(os::PageSource source) { best_source_ = source; }

 private:
  std::span<const Extent> list_excluded(Target& target);

  Scratch<Extent> excluded_;
  os::PageSource best_source_ = os::PageSource::kRequest;
};

}  // namespace cling::scan
