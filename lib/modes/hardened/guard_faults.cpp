#include "modes/hardened/guard_faults.h"

#include "heap/central.h"
#include "modes/hardened/objects.h"
#include "modes/hardened/ranges.h"
#include "modes/hardened/slot_records.h"
#include "modes/quarantine/quarantine.h"
#include "os/pages.h"
#include "report/bad_access.h"

namespace cling::hardened {
namespace {

constexpr size_t kFarthestSearch = 4 * kMiB;

// Blocks without a bucket are accessible unless they are a gap. An inaccessible page of the heap's
// own also stands on both sides of the open part of each reservation.
bool is_between_buckets(uintptr_t address) {
  bool is_ours = false;
  heap::central::for_each_extent([&](Extent open) {
    is_ours |= Extent{open.begin - os::page_size(), open.end + os::page_size()}.contains(address);
  });
  return is_ours;
}

std::optional<report::Object> nearest_live_object(uintptr_t address) {
  std::optional<report::Object> below;
  for (uintptr_t at = address; !below && address - at < kFarthestSearch;
       at -= heap::kMinimumAlignment) {
    if (const auto slot = heap::find_slot(at); slot && is_live(*slot)) below = object_in(*slot);
  }
  const size_t reach = below ? address - (below->address + below->size) : kFarthestSearch;
  for (uintptr_t at = address; at - address < reach; at += heap::kMinimumAlignment)
    if (const auto slot = heap::find_slot(at); slot && is_live(*slot)) return object_in(*slot);
  return below;
}

}  // namespace

bool report_if_guarded(const Access& access) {
  if (heap::block_map.find(access.address) == nullptr) {
    if (!is_between_buckets(access.address)) return false;
    if (const auto nearest = nearest_live_object(access.address))
      report::guard_page_access(access, *nearest);
    report::guard_page_access(access);
  }

  const std::optional<heap::Slot> slot = heap::find_slot(access.address);
  const heap::Bucket& bucket = heap::block_map.at(access.address);
  if (!slot) return false;
  if (bucket.key.size_class() == kEmptyClass) report::guard_page_access(access, object_in(*slot));
  if (quarantine::is_revoked(bucket)) report::use_after_free(access, object_in(*slot));
  const RangeRecord* record = RangeRecord::of(*slot->bucket);
  if (record == nullptr || !record->guarded().contains(access.address)) return false;
  if (record->is_live) report::guard_page_access(access, object_in(*slot));
  report::use_after_free(access, object_in(*slot));
}

}  // namespace cling::hardened
