#include "modes/detect/fence_budget.h"

#include "os/pages.h"
#include "os/processor.h"
#include "support/meta_heap.h"
#include "support/options.h"

namespace cling::detect {
namespace {

// Each kind of object is chosen only while all that are live take less than its limit, at a page
// each. So a site that starts late still finds room, and so does the random sample.
constexpr size_t kVeryFirstObjects = 4;
constexpr size_t kLimitForVeryFirst = 64 * kMiB;
constexpr size_t kLimitForFirst = 16 * kMiB;
constexpr size_t kLimitForSample = 24 * kMiB;
// A site whose objects live long cannot take all.
constexpr size_t kMostLivePerSite = 64;
constexpr unsigned kSampleShift = 8;

// The choice needs no secrecy, only to differ from run to run.
bool is_drawn() {
  static constinit thread_local uint32_t state = 0;
  if (state == 0) state = static_cast<uint32_t>(os::cycle_count());
  state = state * 1664525 + 1013904223;
  return state >> (32 - kSampleShift) == 0;
}

}  // namespace

FenceBudget::FenceBudget()
    : sites_(options.bounds == Bounds::kNone ? nullptr
                                             : meta_heap::create_zeroed_array<OfSite>(kSites)) {}

bool FenceBudget::chooses(Site site) {
  if (sites_ == nullptr) return false;
  OfSite& its = of(site);
  const size_t seen = its.seen;
  if (seen >= kFirstObjects)
    return is_drawn() && its.live < kMostLivePerSite && live_bytes_ < kLimitForSample;
  its.seen = static_cast<uint16_t>(seen + 1);
  return live_bytes_ < (seen < kVeryFirstObjects ? kLimitForVeryFirst : kLimitForFirst);
}

void FenceBudget::take(Site site) {
  of(site).live = static_cast<uint16_t>(of(site).live + 1);
  live_bytes_ = live_bytes_ + os::page_size();
}

void FenceBudget::give_back(Site site) {
  of(site).live = static_cast<uint16_t>(of(site).live - 1);
  live_bytes_ = live_bytes_ - os::page_size();
}

}  // namespace cling::detect
