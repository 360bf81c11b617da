#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>

#include "heap/heap.h"
#include "modes/hardened/slot_records.h"

namespace cling::hardened {

// Freed objects on their way back to the pool heap, first in, first out. One leaves when kLength
// more have come, or when it and the later ones exceed a limit in bytes; the newest always stays.
//
// For one thread. A fork can copy it between any two stores and give it to another thread: the
// fences make sure that the copy at worst loses an object, and never releases one twice.
template <uint32_t kLength, class Size, size_t kLimit()>
class DelayQueue {
  static_assert(std::has_single_bit(kLength));

 public:
  [[gnu::always_inline]] void push(heap::Bucket& bucket, size_t index, size_t bytes) {
    if (pushed_ - popped_ != kLength || bytes_ + bytes > limit_) [[unlikely]]
      return push_slowly(bucket, index, bytes);
    const Slot oldest = pop();
    append(bucket, index, bytes);
    heap::release_live(oldest.host(), oldest.index());
  }

  // Releases everything, unless all of it together is too little for a request of `size` bytes.
  void give_way_to(size_t size) {
    if (size > bytes_) return;
    while (pushed_ != popped_) release_oldest();
  }

 private:
  using Slot = SlotOf<heap::Bucket>;

  [[gnu::noinline]] void push_slowly(heap::Bucket& bucket, size_t index, size_t bytes) {
    if (pushed_ % kLength == 0) limit_ = kLimit();
    while (pushed_ - popped_ == kLength || (bytes_ + bytes > limit_ && pushed_ != popped_))
      release_oldest();
    append(bucket, index, bytes);
  }

  [[gnu::always_inline]] void append(heap::Bucket& bucket, size_t index, size_t bytes) {
    const uint32_t pushed = pushed_;
    bytes_ += bytes;
    slots_[pushed % kLength] = {bucket, index};
    sizes_[pushed % kLength] = static_cast<Size>(bytes);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    pushed_ = pushed + 1;
  }

  [[gnu::always_inline]] Slot pop() {
    const uint32_t place = popped_++ % kLength;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    bytes_ -= sizes_[place];
    return slots_[place];
  }

  void release_oldest() {
    const Slot oldest = pop();
    heap::release_live(oldest.host(), oldest.index());
  }

  uint32_t pushed_ = 0;
  uint32_t popped_ = 0;
  size_t bytes_ = 0;
  size_t limit_ = 0;
  std::array<Slot, kLength> slots_{};
  std::array<Size, kLength> sizes_{};
};

}  // namespace cling::hardened
