#pragma once

#include <atomic>
#include <cstdint>
#include <limits>

#include "heap/bucket.h"
#include "modes/hardened/canary.h"
#include "modes/zero_on_free/slot_bytes.h"
#include "os/processor.h"

namespace cling::hardened {

// Only objects of no bytes have this class, and its buckets cannot be accessed.
inline constexpr heap::SizeClass kEmptyClass(1);

// The attachment of a bucket of slots, made before the first is handed out. Its tail has a record
// for each slot: the size that was asked for, with the sign bit set until the object is freed. The
// thread that holds the object writes that, and any may read it.
class SlotRecords {
 public:
  static constexpr AttachmentKind kKind = AttachmentKind::kSlotRecords;

  using Narrow = int8_t;
  using Wide = int16_t;
  static constexpr size_t kLargestNarrow = slot_bytes::kLargestNarrow;
  static constexpr bool is_narrow(size_t slot_size) { return slot_size <= kLargestNarrow; }
  // What a live object's record has added to its size.
  template <class Record>
  static constexpr intptr_t kLive = std::numeric_limits<Record>::min();  // NOLINT(*-char-misuse)
  static_assert(-kLive<Wide> >= heap::kLargestSlot);

  // There are records that are never live on both sides, so neighbours need no bounds check.
  static constexpr ptrdiff_t kNeighboursEachSide = 2;

  SlotRecords(uintptr_t base, Canary canary) : base(base), canary(canary) {}

  // Null if no slot was ever handed out.
  [[gnu::always_inline]] static SlotRecords* of(const heap::Bucket& bucket) {
    return bucket.attachments.find<SlotRecords>();
  }
  // The same, but made if need be. Null if the meta-heap is exhausted.
  static SlotRecords* attach(heap::Bucket& bucket, Random& random);

  template <class Record>
  std::atomic<Record>& at(size_t index) const {
    return tail_of<std::atomic<Record>>(*this)[kNeighboursEachSide + index];
  }

  struct Entry {
    bool is_live;
    size_t size;
  };
  Entry read(size_t slot_size, size_t index) const {
    return is_narrow(slot_size) ? decode(at<Narrow>(index).load()) : decode(at<Wide>(index).load());
  }
  // Marks the object as live. Neighbours look at its canary from here on.
  void publish(size_t slot_size, size_t index, size_t size) const {
    is_narrow(slot_size) ? publish<Narrow>(index, size) : publish<Wide>(index, size);
  }
  template <class Record>
  [[gnu::always_inline]] void publish(size_t index, size_t size) const {
    // Pairs with the loads of those neighbours.
    at<Record>(index).store(static_cast<Record>(kLive<Record> + size), std::memory_order_release);
  }

  // What a live object was aligned to, if that is more than every slot is.
  size_t alignment(size_t index) const {
    const Relaxed<uint8_t>* shifts = alignment_shifts_;
    return heap::kMinimumAlignment << (shifts == nullptr ? 0 : shifts[index].get());
  }
  // False if the meta-heap is exhausted.
  [[nodiscard]] bool set_alignment(const heap::Bucket& bucket, size_t index, size_t alignment);
  [[gnu::always_inline]] void forget_alignment(size_t index) {
    if (Relaxed<uint8_t>* shifts = alignment_shifts_) [[unlikely]]
      shifts[index] = 0;
  }

  // The bucket's, so that an allocation need not read the descriptor.
  const uintptr_t base;
  // None for kEmptyClass.
  const Canary canary;

 private:
  template <class Record>
  static Entry decode(Record record) {
    return {record < 0, static_cast<size_t>(record & std::numeric_limits<Record>::max())};
  }

  // Null until a slot of the bucket is asked for with an alignment.
  std::atomic<Relaxed<uint8_t>*> alignment_shifts_ = nullptr;
};

// A slot in one word: its number, and the address of its bucket or of that bucket's records.
template <class Host>
class SlotOf {
 public:
  constexpr SlotOf() = default;
  SlotOf(Host& host, size_t index) : bits_(address_of(&host) << kIndexBits | index) {}

  Host& host() const { return *pointer_to<Host>(bits_ >> kIndexBits); }
  size_t index() const { return static_cast<uint16_t>(bits_); }

 private:
  static constexpr unsigned kIndexBits = 16;
  static_assert(os::kAddressBits + kIndexBits <= 64);

  uintptr_t bits_ = 0;
};

}  // namespace cling::hardened
