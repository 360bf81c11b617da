#include "scan/live_memory.h"

#include <utility>

#include "heap/block_map.h"
#include "heap/central.h"

namespace cling::scan {
namespace {

// Clips parts to some pages, and joins those that touch: long runs are read fastest.
class Joiner {
 public:
  Joiner(Extent pages, Callback<void(Extent)> visit) : pages_(pages), visit_(visit) {}

  void add(Extent part) {
    part = part.within(pages_);
    if (part.empty()) return;
    if (part.begin != run_.end) {
      finish();
      run_.begin = part.begin;
    }
    run_.end = part.end;
  }

  void finish() const {
    if (!run_.empty()) visit_(run_);
  }

 private:
  const Extent pages_;
  const Callback<void(Extent)> visit_;
  Extent run_;
};

}  // namespace

void for_each_live_part(Extent pages, Leftovers leftovers, DeadSlots dead_slots,
                        Callback<void(Extent)> visit) {
  constexpr size_t kSmallestRun = size_t{1} << heap::central::kSmallestRunShift;
  Joiner parts(pages, visit);
  for (uintptr_t at = pages.begin; at < pages.end;) {
    heap::Bucket* bucket = heap::block_map.find(at);
    // Only a starter run can be in the map before it is carved, which may be happening now.
    const bool is_carved = bucket != nullptr && bucket->is_described();
    if (bucket == nullptr ||
        (leftovers == Leftovers::kWiped && (!is_carved || bucket->is_starter()))) {
      const uintptr_t end = align_up(at + 1, heap::kBlockSize);
      if (bucket != nullptr || !heap::block_map.is_claimed(at)) parts.add({at, end});
      at = end;
      continue;
    }
    // A starter run may be shorter than its place in the block, or not carved yet.
    const Extent extent = is_carved ? bucket->extent() : Extent();
    if (!extent.contains(at)) {
      at = align_up(at + 1, kSmallestRun);
      continue;
    }
    for (size_t word = 0; word < bucket->word_count(); ++word) {
      const uint64_t live = bucket->slots_in_word(word) & ~dead_slots(*bucket, word);
      if (live != 0 && leftovers == Leftovers::kWiped) {
        parts.add(extent);
        break;
      }
      for_each_run(*bucket, word, live, [&](Extent run) { parts.add(run); });
    }
    at = extent.end;
  }
  parts.finish();
}

}  // namespace cling::scan
