// The freed objects that wait for their last reference to go, and the two ways to release them.
#pragma once

#include <cstddef>
#include <optional>

#include "modes/refcount/candidates.h"
#include "modes/refcount/closing.h"
#include "scan/retired.h"

namespace cling::refcount {

// Both ways need scan::lock(), and no batch may run while a scan is under way.
class FreedObjects final : public scan::RetiredSet {
 public:
  constexpr FreedObjects() : RetiredSet(scan::Leftovers::kWiped) {}

  struct Batch {
    // False if it ran out of budget, and so released nothing.
    bool is_complete = false;
    Swept swept;
    // What stopping the threads and reading their stacks cost, as bytes read.
    size_t thread_work = 0;
    size_t card_bytes = 0;
    // Those in which it released an object.
    size_t relieved_buckets = 0;
  };

  // Call it before there is a second thread.
  void start();

  // Both give nothing if the threads did not stop, or some stack or count is not known. For the
  // budget, see Closer::close().

  // Brings the counts up to date.
  std::optional<Batch> close_cards(size_t budget);
  // The same, and releases each object that has none and that no stack or register points to.
  std::optional<Batch> release_unreferenced(size_t budget);

  // See Closer.
  void for_each_watched_word(Callback<void(uintptr_t place, uintptr_t value)> visit) const;

  // These three are for a scan, which releases each object that nothing points to, whatever its
  // count.

  // A freed object has lost its pointers, so any that it has were written after the free. They are
  // counted, and a count may be reset only if the scan has seen every word that is.
  static void for_each_live_part(Extent pages, Callback<void(Extent)> visit) { visit(pages); }
  static void for_each_excluded(Callback<void(Extent)> visit);
  Swept sweep(bool complete);

 private:
  void find_candidates();
  std::optional<Batch> read_stacks_and_cards(size_t budget);

  Candidates candidates_;
  // Null if the meta-heap was exhausted.
  Closer* closer_ = nullptr;
};

}  // namespace cling::refcount
