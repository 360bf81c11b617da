#include "scan/early_marking.h"

#include <algorithm>

#include "heap/central.h"
#include "os/pages.h"
#include "os/processor.h"
#include "os/threads.h"

namespace cling::scan {
namespace {

// A step tracks and reads this much, or searches this much for written pages. Neither splits a huge
// page.
constexpr size_t kNarrowStep = os::kHugePageSize;
constexpr size_t kWideStep = 32 * kMiB;
// The kernel looks at, or changes, this many bytes' entries in its page tables while we read a
// byte.
constexpr size_t kWalkedPerByte = 64;
constexpr size_t kUnprotectedPerByte = 4;
constexpr size_t kWorkPerStep = 16 * kKiB;
constexpr size_t kWorkPerPart = 4 * kKiB;
// The stop follows a pass that read this little, or some that are hardly shorter than the last.
constexpr size_t kLittle = 2 * kMiB;
constexpr unsigned kFewestPasses = 5;
constexpr unsigned kMostPasses = 16;

Extent first_step_of(Extent extent, size_t size) {
  return extent.within({extent.begin, align_up(extent.begin + 1, size)});
}

}  // namespace

void EarlyMarking::prepare() {
  size_t count = 0;
  heap::central::for_each_extent([&](Extent) { ++count; });
  // The heap may grow meanwhile.
  extents_.grow_to(2 * count + 256);
}

bool EarlyMarking::start() {
  passes_ = 0;
  bytes_read_ = first_bytes_ = bytes_before_pass_ = 0;
  extent_count_ = queued_count_ = queued_bytes_ = 0;
  is_tracking_ = tracker_.open();
  if (is_tracking_) list_heap();
  return is_tracking_;
}

// Each list covers the one before, since the heap only grows in the modes that come here.
void EarlyMarking::list_heap() {
  size_t count = 0;
  heap::central::for_each_extent([&](Extent) { ++count; });
  next_extent_ = 0;
  rest_ = {};
  if (count > extents_.size()) return;
  extent_count_ = 0;
  heap::central::for_each_extent([&](Extent extent) {
    if (extent_count_ < extents_.size() && !extent.empty()) extents_[extent_count_++] = extent;
  });
  std::ranges::sort(extents_.items().first(extent_count_), {}, &Extent::begin);
}

bool EarlyMarking::advance(Target& target, const Filter& filter, size_t budget) {
  bool is_sound = is_tracking_ && tracker_.is_intact();
  thread_ = os::thread_id();
  for (work_ = 0; is_sound && work_ < budget;) {
    if (!rest_.empty())
      is_sound = step(target, filter);
    else if (next_extent_ < extent_count_)
      rest_ = extents_[next_extent_++];
    else if (end_pass())
      return true;
  }
  if (!is_sound) abandon();
  return !is_sound;
}

bool EarlyMarking::end_pass() {
  const size_t bytes = bytes_read_ - std::exchange(bytes_before_pass_, bytes_read_);
  const bool is_shorter = bytes < std::exchange(last_pass_bytes_, bytes) / 8 * 7;
  if (++passes_ == 1) first_bytes_ = bytes;
  if (bytes <= kLittle || passes_ >= (is_shorter ? kMostPasses : kFewestPasses)) return true;
  list_heap();
  return false;
}

bool EarlyMarking::step(Target& target, const Filter& filter) {
  Extent pages = first_step_of(rest_, kWideStep);
  const std::optional<uintptr_t> untracked = tracker_.first_untracked(pages);
  if (!untracked) return false;
  const bool is_new = *untracked == pages.begin;
  pages = is_new ? first_step_of(rest_, kNarrowStep) : Extent{pages.begin, *untracked};
  // What is tracked before the first pass comes to it is tracked by someone else.
  if (is_new ? !tracker_.track(pages) : passes_ == 0) return false;

  // Some kernels leave old marks on pages, so all of those that are newly tracked are read.
  const uintptr_t begin = pages.begin;
  bool is_sound = true;
  do {
    const auto regions = tracker_.take(pages, !is_new);
    if (!regions) return false;
    for (const os::PageQuery::Region& region : *regions) {
      target.for_each_live_part(
          region.extent, [&](Extent part) { is_sound = is_sound && queue(part, filter, target); });
    }
  } while (is_new && !pages.empty());
  rest_.begin = pages.begin;
  work_ += kWorkPerStep + (pages.begin - begin) / kWalkedPerByte;
  return is_sound && read_queued(filter, target);
}

bool EarlyMarking::queue(Extent part, const Filter& filter, Target& target) {
  for (part = part.inner(sizeof(uintptr_t)); !part.empty();) {
    const size_t size = std::min(part.size(), kCopySize - queued_bytes_);
    queued_[queued_count_++] = Extent::at(std::exchange(part.begin, part.begin + size), size);
    queued_bytes_ += size;
    work_ += kWorkPerPart;
    if ((queued_bytes_ == kCopySize || queued_count_ == queued_.size()) &&
        !read_queued(filter, target))
      return false;
  }
  return true;
}

bool EarlyMarking::read_queued(const Filter& filter, Target& target) {
  std::span<Extent> parts = std::span(queued_).first(std::exchange(queued_count_, 0));
  queued_bytes_ = 0;
  while (!parts.empty()) {
    const std::optional<size_t> length =
        os::SafeReader::gather(thread_, parts, std::as_writable_bytes(std::span(copy_)));
    if (!length) return false;
    filter.search({copy_.data(), *length / sizeof(uintptr_t)},
                  [&](uintptr_t address) { target.mark(address); });
    bytes_read_ += *length;
    work_ += *length;
    size_t skipped = *length;
    for (; !parts.empty() && skipped >= parts.front().size(); parts = parts.subspan(1))
      skipped -= parts.front().size();
    if (parts.empty()) break;
    // The stop reads a page that is closed now.
    const Extent page = Extent::at(parts.front().begin + skipped, 1).outer(os::page_size());
    if (!tracker_.give_back(page)) return false;
    work_ += kWorkPerStep;
    parts.front().begin = page.end;
    if (parts.front().empty()) parts = parts.subspan(1);
  }
  return true;
}

std::span<const Extent> EarlyMarking::tracked() const {
  return extents_.items().first(is_tracking_ ? extent_count_ : 0);
}

// From the end of the list. Pages that are still protected become writable in bulk.
bool EarlyMarking::finish(size_t budget) {
  if (is_tracking_ && tracker_.is_intact()) {
    for (size_t work = 0; extent_count_ != 0;) {
      if (work >= budget) return false;
      Extent& rest = extents_[extent_count_ - 1];
      const Extent pages = first_step_of(rest, kWideStep);
      tracker_.untrack(pages);
      work += kWorkPerStep + pages.size() / kUnprotectedPerByte;
      rest.begin = pages.end;
      if (rest.empty()) --extent_count_;
    }
  }
  abandon();
  return true;
}

void EarlyMarking::abandon() {
  // After a fork, even a write that changes nothing copies the page.
  if (is_tracking_) is_tracking_ = false;
  tracker_.close();
}

}  // namespace cling::scan
