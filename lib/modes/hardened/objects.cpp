#include "modes/hardened/objects.h"

#include "modes/hardened/ranges.h"
#include "modes/hardened/slots.h"

namespace cling::hardened {

bool is_live(heap::Slot slot) {
  const heap::Bucket& bucket = *slot.bucket;
  if (bucket.attachment == nullptr) return false;
  if (bucket.is_range()) return RangeRecord::of(bucket)->is_live;
  return (*SlotRecords::of(bucket))[slot.index] >= SlotRecords::kLive;
}

report::Object object_in(heap::Slot slot) {
  const heap::Bucket& bucket = *slot.bucket;
  report::Object object = slot.object();
  if (bucket.attachment == nullptr) return object;
  object.size = bucket.is_range() ? RangeRecord::of(bucket)->size.get()
                                  : (*SlotRecords::of(bucket))[slot.index] % SlotRecords::kLive;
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

void report_bad_pointer(const void* object, Operation operation) {
  const uintptr_t address = address_of(object);
  const std::optional<heap::Slot> slot = heap::find_slot(address);
  if (!slot) report::foreign_free(operation, address);
  const report::Object found = object_in(*slot);
  if (found.address != address) report::interior_free(operation, address, found);
  report::double_free(operation, found);
}

}  // namespace cling::hardened
