// Finding and reading every place where the program may keep a pointer.
#pragma once

#include <cstddef>
#include <optional>

#include "os/used_pages.h"
#include "scan/filter.h"
#include "scan/scratch.h"
#include "scan/target.h"

namespace cling::scan {

class Roots {
 public:
  // Allocates what search() needs, so it comes before the threads stop.
  void prepare(Target& target);
  // Makes room for somewhat more than this many excluded extents.
  void reserve(size_t count) { excluded_.grow_to(count + count / 8 + 64); }

  // With the threads stopped, marks in `target` each word of each root that `filter` holds. Returns
  // how many bytes it read, or nothing if a root could not be found or read.
  std::optional<size_t> search(Target& target, const Filter& filter);

  // For tests: do without the better ways to find used pages, as on an older kernel.
  void use(os::PageSource source) { best_source_ = source; }

 private:
  std::span<const Extent> list_excluded(Target& target);

  Scratch<Extent> excluded_;
  os::PageSource best_source_ = os::PageSource::kRequest;
};

}  // namespace cling::scan
