#include "guard/guard_pages.h"

#include <algorithm>
#include <array>

#include "heap/huge_pages.h"
#include "os/pages.h"
#include "support/assert.h"
#include "support/health.h"
#include "support/options.h"

namespace cling::guard {
namespace {

// A guard region needs page tables even where there were no pages, and those keep huge pages out.
constexpr size_t kLargestCheapRegion = 2 * kMiB;

enum class Support : uint8_t { kUnknown, kPresent, kAbsent };

// By os::Sharing. Threads that race to probe get the same answer.
constinit std::array<std::atomic<Support>, 2> support{};

}  // namespace

bool has_regions(os::Sharing sharing) {
  std::atomic<Support>& known = support[static_cast<size_t>(sharing)];
  if (known == Support::kUnknown) {
    known = os::probe_guard_regions(sharing) ? Support::kPresent : Support::kAbsent;
    const bool lacks_any = support[0] == Support::kAbsent || support[1] == Support::kAbsent;
    health.has_guard_regions = Health::answer(!lacks_any);
  }
  return known == Support::kPresent;
}

// The rest of the budget is for a sandbox that refuses regions. Each scan pays for each mapping.
uint32_t GuardPages::first_protections() const {
  if (first_ == First::kRegions || sharing_ == os::Sharing::kShared) return 0;
  return std::min(budget_ / 2,
                  has_quarantine(options.mode.value_or(ModeName::kPool)) ? 32U : 1024U);
}

Guard GuardPages::install(Extent pages) {
  CLING_ASSERT(pages == pages.outer(os::page_size()));
  const bool prefers_protection =
      spent_ < first_protections() || pages.size() >= kLargestCheapRegion;
  Guard guard = prefers_protection ? install_protection(pages) : Guard::kNone;
  if (guard == Guard::kNone) guard = install_region(pages);
  if (guard == Guard::kNone) guard = install_protection(pages);
  if (guard == Guard::kNone) ++health.guards_missed;
  return guard;
}

Guard GuardPages::install_region(Extent pages) const {
  if (!has_regions(sharing_)) return Guard::kNone;
  heap::prepare_return(pages);
  if (os::install_guard_region(pages)) return Guard::kRegion;
  ++health.guard_regions_refused;
  os::remove_guard_region(pages);
  return Guard::kNone;
}

Guard GuardPages::install_protection(Extent pages) {
  if (spent_++ >= budget_) {
    --spent_;
    return Guard::kNone;
  }
  heap::prepare_return(pages);
  if (!os::close(pages)) {
    // Where the pages span several mappings, the first ones may have changed.
    static_cast<void>(os::open(pages));
    --spent_;
    return Guard::kNone;
  }
  if (sharing_ == os::Sharing::kPrivate) os::discard(pages);
  return Guard::kProtection;
}

bool GuardPages::remove(Extent pages, Guard guard) {
  if (guard == Guard::kNone) return true;
  if (guard == Guard::kRegion) {
    // A sandbox that came after the guard may refuse the advice, but it allows mmap.
    return os::remove_guard_region(pages) ||
           (sharing_ == os::Sharing::kPrivate && os::replace_with_zeroes(pages));
  }
  if (!os::open(pages)) return false;
  --spent_;
  return true;
}

}  // namespace cling::guard
