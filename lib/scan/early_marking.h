// Marks from the heap while the program runs, so that the stop at the end of a scan has to read
// only the other roots and the pages that were written since.
//
// A page is reset to unwritten first and read afterwards. So at any time, each tracked page that
// the kernel calls unwritten has been read as it now is. A page that is new, that has moved, or
// that could not be read does not count as such, and neither does any once the tracking has failed.
#pragma once

#include <array>
#include <cstddef>
#include <span>

#include "os/safe_read.h"
#include "os/write_tracker.h"
#include "scan/filter.h"
#include "scan/scratch.h"
#include "scan/target.h"

namespace cling::scan {

// All of it needs lock().
class EarlyMarking {
 public:
  // Allocates, so it comes before start().
  void prepare();
  // With the threads stopped. False if writes cannot be tracked.
  [[nodiscard]] bool start();

  // Goes over the heap in passes, each of which reads what was written during the one before. This
  // does about `budget` bytes' worth, and takes no lock. True once more passes would not help.
  bool advance(Target& target, const Filter& filter, size_t budget);
  // Those that have ended, for as long as it tracks.
  unsigned passes() const { return is_tracking_ ? passes_ : 0; }
  size_t bytes_of_first_pass() const { return first_bytes_; }
  size_t bytes_read() const { return bytes_read_; }

  // For the final stop: sorted extents outside which nothing is tracked for this scan.
  std::span<const Extent> tracked() const;

  // Afterwards. Ends the tracking for about `budget` bytes' worth. True once none is left.
  bool finish(size_t budget);
  // Ends it at once, which takes time in proportion to the heap unless this is a forked child.
  void abandon();

 private:
  static constexpr size_t kCopySize = 64 * kKiB;

  void list_heap();
  bool end_pass();
  // These are false if the tracking has failed.
  bool step(Target& target, const Filter& filter);
  bool queue(Extent part, const Filter& filter, Target& target);
  bool read_queued(const Filter& filter, Target& target);

  os::WriteTracker tracker_;
  bool is_tracking_ = false;

  // The heap as of the start of this pass, and how far the pass has come.
  Scratch<Extent> extents_;
  size_t extent_count_ = 0;
  size_t next_extent_ = 0;
  Extent rest_;

  unsigned passes_ = 0;
  size_t work_ = 0;
  size_t bytes_read_ = 0;
  size_t first_bytes_ = 0;
  size_t bytes_before_pass_ = 0;
  size_t last_pass_bytes_ = 0;

  // Pages are copied, because the program may close or unmap them at any moment.
  std::array<Extent, os::SafeReader::kMostParts> queued_;
  size_t queued_count_ = 0;
  size_t queued_bytes_ = 0;
  int thread_ = 0;
  std::array<uintptr_t, kCopySize / sizeof(uintptr_t)> copy_;
};

}  // namespace cling::scan
