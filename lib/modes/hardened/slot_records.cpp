#include "modes/hardened/slot_records.h"

#include <bit>

#include "support/meta_heap.h"

namespace cling::hardened {

SlotRecords* SlotRecords::attach(heap::Bucket& bucket, Random& random) {
  if (SlotRecords* records = of(bucket)) return records;
  const size_t width = is_narrow(bucket.slot_size()) ? sizeof(Narrow) : sizeof(Wide);
  return bucket.attachments.add<SlotRecords>(
      (bucket.slot_count + 2 * kNeighboursEachSide) * width, bucket.base,
      bucket.key.size_class() == kEmptyClass ? Canary() : Canary(random));
}

bool SlotRecords::set_alignment(const heap::Bucket& bucket, size_t index, size_t alignment) {
  if (alignment <= heap::kMinimumAlignment) return true;
  if (Relaxed<uint8_t>* none = nullptr; alignment_shifts_ == nullptr)
    alignment_shifts_.compare_exchange_strong(
        none, meta_heap::create_zeroed_array<Relaxed<uint8_t>>(bucket.slot_count));
  if (alignment_shifts_ == nullptr) return false;
  alignment_shifts_.load()[index] =
      static_cast<uint8_t>(std::countr_zero(alignment / heap::kMinimumAlignment));
  return true;
}

}  // namespace cling::hardened
