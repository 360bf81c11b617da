#include "leaks/live_objects.h"

#include "guard/tracker.h"
#include "heap/central.h"
#include "heap/one_time.h"
#include "modes/hardened/objects.h"
#include "scan/retired.h"
#include "site/sites.h"
#include "support/options.h"

namespace cling::leaks {
namespace {

// To the pool heap, all that a mode holds back or has chosen ahead is in use.
bool holds_plain_object(heap::Slot slot) {
  if (is_hardened(*options.mode)) return hardened::is_live(slot);
  if (scan::RetiredSet::contains(slot)) return false;
  return guard::tracker == nullptr ||
         !guard::tracker->find_tracked(slot.bucket->address_of_slot(slot.index));
}

}  // namespace

void for_each_live_object(Mode& mode, Callback<void(const report::Object&, guard::StackId)> visit) {
  heap::central::for_each_bucket([&](heap::Bucket& bucket) {
    for (size_t word = 0; word < bucket.word_count(); ++word) {
      uint64_t taken = bucket.slots_in_word(word) & ~bucket.free_slots_in_word(word);
      while (taken != 0) {
        const size_t index = word * heap::kSlotsPerWord + os::take_lowest_bit(taken);
        if (!holds_plain_object({&bucket, index})) continue;
        if (const auto object = mode.find(bucket.address_of_slot(index))) visit(*object, 0);
      }
    }
  });
  heap::one_time::for_each_live([&](Extent it) { visit({it.begin, it.size(), Site(), true}, 0); });
  if (guard::tracker == nullptr) return;
  // A sampled object is listed with the others of its site.
  const bool by_stack = options.mode == ModeName::kDetect;
  guard::tracker->for_each_live([&](const guard::Tracked& tracked, uintptr_t /*contents*/) {
    visit(tracked.object(), by_stack ? tracked.allocation : 0);
  });
}

void for_each_heap_area(Callback<void(Extent)> visit) {
  heap::central::for_each_extent(visit);
  if (guard::tracker != nullptr) guard::tracker->for_each_area(visit);
}

std::optional<size_t> size_asked_for(uintptr_t address) {
  if (const heap::Bucket* bucket = heap::block_map.find(address)) {
    if (bucket->key.size_class() != heap::SizeClass::exact()) return std::nullopt;
    return site::sites[bucket->site()].first_size;
  }
  // After a realloc that moved it, the origin is that of another size.
  const heap::one_time::Record* record = heap::one_time::find(address);
  if (record == nullptr || record->size() - record->origin.size > heap::kMinimumAlignment)
    return std::nullopt;
  return size_t{record->origin.size};
}

}  // namespace cling::leaks
