#include "modes/hardened/objects.h"

#include "modes/hardened/ranges.h"
#include "modes/hardened/slot_records.h"

namespace cling::hardened {

bool is_live(heap::Slot slot) {
  if (slot.bucket->is_range()) {
    const RangeRecord* record = RangeRecord::of(*slot.bucket);
    return record != nullptr && record->is_live;
  }
  const SlotRecords* records = SlotRecords::of(*slot.bucket);
  return records != nullptr && records->read(slot.bucket->slot_size(), slot.index).is_live;
}

report::Object object_in(heap::Slot slot) {
  report::Object object = slot.object();
  object.is_slot = false;
  if (const SlotRecords* records = SlotRecords::of(*slot.bucket))
    object.size = records->read(slot.bucket->slot_size(), slot.index).size;
  else if (const RangeRecord* record = RangeRecord::of(*slot.bucket))
    object.size = record->size;
  return object;
}

std::optional<Asked> asked_for(uintptr_t address) {
  const heap::Bucket* bucket = heap::block_map.find(address);
  if (bucket == nullptr) return std::nullopt;
  const size_t index = bucket->index_of_start(address);
  if (index >= bucket->slot_count) return std::nullopt;
  if (const SlotRecords* records = SlotRecords::of(*bucket)) [[likely]] {
    const SlotRecords::Entry entry = records->read(bucket->size_units, index);
    if (entry.is_live) return Asked{entry.size, records->alignment(index)};
  } else if (const RangeRecord* record = RangeRecord::of(*bucket); record && record->is_live) {
    return Asked{record->size, record->alignment};
  }
  return std::nullopt;
}

void count_live(heap::Bucket& bucket, heap::Census& census) {
  size_t objects = 0;
  size_t bytes = 0;
  if (bucket.is_range()) {
    objects = is_live({&bucket, 0}) ? 1 : 0;
    bytes = objects * object_in({&bucket, 0}).size;
  } else if (const SlotRecords* records = SlotRecords::of(bucket)) {
    const size_t slot_size = bucket.slot_size();
    for (size_t index = 0, count = bucket.slot_count; index < count; ++index) {
      const SlotRecords::Entry entry = records->read(slot_size, index);
      objects += entry.is_live ? 1 : 0;
      bytes += entry.is_live ? entry.size : 0;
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
