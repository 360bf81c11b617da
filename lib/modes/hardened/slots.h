// Objects under 32 KiB, which share buckets.
#pragma once

#include <atomic>
#include <cstdint>

#include "heap/heap.h"
#include "modes/hardened/canary.h"

namespace cling::hardened {

// The attachment of a bucket of slots, made before the first is handed out. Its tail has one record
// for each slot.
class SlotRecords {
 public:
  static constexpr AttachmentKind kKind = AttachmentKind::kSlotRecords;

  // The size that was asked for, plus kLive until the object is freed. The thread that holds the
  // object writes it, and any may read it.
  using Record = std::atomic<uint16_t>;
  static constexpr unsigned kLive = 0x8000;
  static_assert(heap::kLargestSlot <= kLive);

  explicit SlotRecords(Random& random) : canary(random) {}

  // Null if no slot was ever handed out.
  static SlotRecords* of(const heap::Bucket& bucket) {
    return bucket.attachments.find<SlotRecords>();
  }
  // Null if the meta-heap is exhausted.
  static SlotRecords* attach_to(heap::Bucket& bucket, Random& random);

  // There are records that are never live on both sides, so neighbours need no bounds check.
  static constexpr ptrdiff_t kNeighboursEachSide = 2;
  Record& operator[](size_t index) { return tail_of<Record>(*this)[kNeighboursEachSide + index]; }

  Canary canary;
};

namespace slots {

// There must be room for one byte of canary.
inline bool can_serve(size_t size, size_t alignment) {
  return size < heap::kLargestSlot && alignment <= heap::kBlockSize;
}

// Null if memory is exhausted. The slot has room for at least `room` bytes.
void* allocate(const heap::Request& request, size_t room);

// Reports anything but a live object with its canary intact.
void release(heap::Bucket& bucket, void* object);
// For a live object. Checks its canary, unless it has to move: then it gives false.
bool resize(heap::Bucket& bucket, void* object, size_t size);

}  // namespace slots
}  // namespace cling::hardened
