#include "heap/huge_pages.h"

#include <algorithm>

#include "heap/block_map.h"
#include "os/pages.h"
#include "os/processor.h"
#include "support/options.h"

namespace cling::heap {
namespace {

using os::kHugePageSize;

// Of the 65,530 mappings that a process may have, a stretch costs two and a seam one.
constexpr size_t kMostStretches = 1024;
constexpr size_t kMostSeams = 2048;
// Whoever turns huge pages off wants no long calls.
constexpr size_t kQuickFetch = 128 * kKiB;
// A piece needs this many spare addresses while it moves.
constexpr size_t kLargestMove = 64 * kMiB;

constinit std::atomic<size_t> stretch_count = 0;
constinit std::atomic<size_t> seam_count = 0;

// Ends the advice from this frame to the end of its stretch, so that a stretch never falls in two.
void cut_stretch(uintptr_t frame) {
  if (block_map.unmark(frame, kStartsStretch)) --stretch_count;
  uintptr_t end = frame;
  while (!block_map.is_marked(end, kStartsStretch) && block_map.unmark(end, kIsAdvised))
    end += kHugePageSize;
  os::forbid_huge_pages({frame, end});
}

void end_advice(Extent frames) {
  for (uintptr_t frame = frames.begin; frame < frames.end; frame += kHugePageSize)
    if (block_map.is_marked(frame, kIsAdvised)) cut_stretch(frame);
}

void mark_all(Extent frames, FrameMark mark) {
  for (uintptr_t frame = frames.begin; frame < frames.end; frame += kHugePageSize)
    block_map.mark(frame, mark);
}

void set_seam(uintptr_t frame, bool is_seam) {
  if (is_seam && !block_map.mark(frame, kIsSeam)) ++seam_count;
  if (!is_seam && block_map.unmark(frame, kIsSeam)) --seam_count;
}

// The mappings that were at the target are gone, and those of the source have taken their place.
void note_move(uintptr_t target, Extent source) {
  for (size_t offset = 0; offset < source.size(); offset += kHugePageSize) {
    const uintptr_t from = source.begin + offset;
    if (block_map.unmark(from, kMayBeHuge)) block_map.mark(target + offset, kMayBeHuge);
    set_seam(target + offset, offset == 0 || block_map.is_marked(from, kIsSeam));
  }
  set_seam(target + source.size(), true);
}

}  // namespace

bool return_pages(Extent extent) {
  prepare_return(extent.inner(os::page_size()));
  return os::discard(extent);
}

void prepare_return(Extent pages) {
  const Extent frames = pages.outer(kHugePageSize);
  end_advice(frames);
  for (uintptr_t frame = frames.begin; frame < frames.end; frame += kHugePageSize) {
    const Extent part = pages.within(Extent::at(frame, kHugePageSize));
    if (!block_map.unmark(frame, kMayBeHuge) || part.size() == kHugePageSize) continue;
    os::split_huge_page(part.begin);
    block_map.mark(frame, kWasSplit);
  }
}

// Huge pages are forbidden again at once. The mapping then merges with its neighbours, and the
// kernel does not refill pages that are discarded later.
void fetch_pages(Extent extent) {
  if (!options.huge_pages)
    return os::populate(extent.within(Extent::at(extent.begin, kQuickFetch)));
  const Extent huge = extent.inner(kHugePageSize);
  end_advice(huge);
  mark_all(huge, kMayBeHuge);
  os::allow_huge_pages(huge);
  os::populate(extent);
  os::forbid_huge_pages(huge);
}

void fetch_again_if_split(Extent extent) {
  if (block_map.is_marked(extent.begin, kWasSplit)) os::populate(extent);
}

void expect_filling(Extent extent) {
  const Extent huge = extent.inner(kHugePageSize);
  if (!options.huge_pages || huge.empty()) return;
  end_advice(huge);
  if (stretch_count >= kMostStretches) return;
  ++stretch_count;
  // First, so that the stretch before this one never seems to go on here.
  block_map.mark(huge.begin, kStartsStretch);
  mark_all(huge, kIsAdvised);
  mark_all(huge, kMayBeHuge);
  os::allow_huge_pages(huge);
}

size_t move_pages(uintptr_t target, Extent source) {
  // The last byte stays, so that the frame after the last that moves is the target's too.
  const size_t size = align_down(source.size() - 1, kHugePageSize);
  if ((target | source.begin) % kHugePageSize != 0 || seam_count >= kMostSeams) return 0;
  end_advice(Extent::at(source.begin, size));
  end_advice(Extent::at(target, size));
  size_t done = 0;
  // A piece must lie within one mapping, so the steps shrink around a seam.
  for (size_t step = kLargestMove; done < size && step >= kHugePageSize;) {
    const size_t piece = std::min(step, size - done);
    const bool has_moved = os::move_pages(target + done, Extent::at(source.begin + done, piece));
    if (has_moved) done += piece;
    step = has_moved ? std::min(2 * step, kLargestMove) : step / 2;
  }
  if (done > 0) note_move(target, Extent::at(source.begin, done));
  return done;
}

}  // namespace cling::heap
