#include "modes/hardened/objects.h"

#include "modes/hardened/ranges.h"
#include "modes/hardened/slots.h"

namespace cling::hardened {

bool is_live(heap::Slot slot) {
  if (slot.bucket->is_range()) {
    const RangeRecord* record = RangeRecord::of(*slot.bucket);
    return record != nullptr && record->is_live;
  }
  SlotRecords* records = SlotRecords::of(*slot.bucket);
  return records != nullptr && (*records)[slot.index] >= SlotRecords::kLive;
}

report::Object object_in(heap::Slot slot) {
  report::Object object = slot.object();
  if (SlotRecords* records = SlotRecords::of(*slot.bucket))
    object.size = (*records)[slot.index] % SlotRecords::kLive;
  else if (const RangeRecord* record = RangeRecord::of(*slot.bucket))
    object.size = record->size;
  return object;
}

void count_live(heap::Bucket& bucket, heap::Census& census) {
  size_t objects = 0;
  size_t bytes = 0;
  if (bucket.is_range()) {
    objects = is_live({&bucket, 0}) ? 1 : 0;
    bytes = objects * object_in({&bucket, 0}).size;
  } else if (SlotRecords* records = SlotRecords::of(bucket)) {
    for (size_t index = 0, count = bucket.slot_count; index < count; ++index) {
      // Relaxed: a census orders nothing.
      const size_t record = (*records)[index].load(std::memory_order_relaxed);
      objects += record / SlotRecords::kLive;
      bytes += record / SlotRecords::kLive * (record % SlotRecords::kLive);
    }
  }
  census.live_objects = objects;
  census.live_bytes = bytes;
}

std::optional<report::Object> find_object(uintptr_t address) {
  const std::optional<heap::Slot> slot = heap::find_slot(address);
  return slot ? std::optional(object_in(*slot)) : std::nullopt;
}

void report_bad_pointer(const void* object, Operation operation) {
  report::bad_pointer(operation, address_of(object), find_object(address_of(object)));
}

}  // namespace cling::hardened
