// The freed objects that wait for their last reference to go, and the two ways to release them.
#pragma once

#include <cstddef>
#include <optional>

#include "scan/retired.h"
#include "scan/scanner.h"

namespace cling::refcount {

// Both ways need scan::lock().
class FreedObjects final : public scan::RetiredSet {
 public:
  constexpr FreedObjects() : RetiredSet(scan::Leftovers::kWiped) {}

  struct Batch {
    Swept swept;
    // What it cost apart from the objects that it released, as bytes read.
    size_t work = 0;
  };

  // Brings the counts up to date, and releases each object that has none and that no stack or
  // register points to. Nothing if that cannot be known.
  std::optional<Batch> release_unreferenced();

  // Releases each object that nothing in the process points to, whatever its count.
  scan::Outcome release_by_scan() { return scan::collect(*this); }

  // These three are for that scan.

  // A freed object has lost its pointers, so any that it has were written after the free. They are
  // counted, and a count may be reset only if the scan has seen every word that is.
  static void for_each_live_part(Extent pages, Callback<void(Extent)> visit) { visit(pages); }
  static void for_each_excluded(Callback<void(Extent)> visit);
  Swept sweep(bool complete);

 private:
  std::optional<size_t> mark_referenced();
};

}  // namespace cling::refcount
