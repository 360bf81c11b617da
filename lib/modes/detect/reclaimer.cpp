#include "modes/detect/reclaimer.h"

#include <algorithm>

#include "heap/central.h"
#include "heap/reclaim.h"
#include "scan/scanner.h"

namespace cling::detect {
namespace {

// A scan is due after one page has been revoked for this many bytes that the last one read. It then
// costs a small share of what those frees did, and dead aliases take a small share of the memory.
constexpr size_t kWorkPerRevokedPage = 512;
constexpr size_t kEarlyShare = 8;

}  // namespace

void Reclaimer::add(size_t bytes) {
  pace_.add(bytes, own_pages_.is_short_of_guards(), [this] { scan_with_lock(); });
}

bool Reclaimer::scan_early() {
  return pace_.freed() >= pace_.threshold() / kEarlyShare && scan() != 0;
}

size_t Reclaimer::scan() {
  const os::Hold hold(scan::lock());
  return scan_with_lock();
}

size_t Reclaimer::scan_with_lock() {
  pace_.restart();
  const scan::Outcome outcome = scan::collect(*this);
  // At a mapping's full weight, a small view would put the next scan off by more than it can serve.
  const size_t of_views = std::min(outcome.work, aliases_.scanned_views() * scan::kWorkPerMapping);
  const size_t work = outcome.work - of_views + aliases_.scan_work();
  pace_.set_threshold(work / kWorkPerRevokedPage * os::page_size(), !outcome.complete);
  heap::reclaim::tick();
  return outcome.swept.reclaimed_bytes;
}

bool Reclaimer::condemn(scan::Filter& filter) {
  if (!filter.reset(aliases_.address_bytes() + heap::central::reserved_bytes(), kPageShift))
    return false;
  aliases_.condemn(filter);
  own_pages_.condemn(filter);
  return !filter.empty();
}

void Reclaimer::mark(uintptr_t address) {
  aliases_.mark(address);
  OwnPages::mark(address);
}

void Reclaimer::for_each_live_part(Extent pages, Callback<void(Extent)> visit) {
  own_pages_.for_each_live_part(pages, [&](Extent part) {
    if (!OwnPages::is_fence(part)) visit(part);
  });
}

// Through its views, a physical page would be read once for each of its objects.
void Reclaimer::for_each_excluded(Callback<void(Extent)> visit) {
  aliases_.for_each_excluded(visit);
}

void Reclaimer::for_each_extra_root(Callback<void(Extent)> visit) {
  aliases_.for_each_used_part(visit);
}

scan::Target::Swept Reclaimer::sweep(bool complete) {
  const scan::Target::Swept small = aliases_.sweep(complete);
  const scan::Target::Swept large = own_pages_.sweep(complete);
  return {small.reclaimed_bytes + large.reclaimed_bytes, small.pinned_bytes + large.pinned_bytes};
}

}  // namespace cling::detect
