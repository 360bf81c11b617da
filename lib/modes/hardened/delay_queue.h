#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>

#include "heap/heap.h"

namespace cling::hardened {

// Freed objects on their way back to the pool heap, first in, first out. One leaves when kLength
// more have come, or when it and the later ones exceed kBytes; the newest always stays.
//
// For one thread. A fork can copy it between any two stores and give it to another thread: the
// fences make sure that the copy at worst loses an object, and never releases one twice.
template <size_t kLength, size_t kBytes>
class DelayQueue {
  static_assert(std::has_single_bit(kLength));

 public:
  [[gnu::always_inline]] void push(void* object, size_t bytes) {
    bytes_ += bytes;
    if (pushed_ - popped_ == kLength) [[likely]]
      release_oldest();
    while (bytes_ > kBytes && pushed_ != popped_) [[unlikely]]
      release_oldest();
    entries_[pushed_ % kLength] = {object, bytes};
    std::atomic_signal_fence(std::memory_order_seq_cst);
    ++pushed_;
  }

  // Releases everything, unless all of it together is too little for a request of `size` bytes.
  void give_way_to(size_t size) {
    if (size > bytes_) return;
    while (pushed_ != popped_) release_oldest();
  }

 private:
  struct Entry {
    void* object;
    size_t bytes;
  };

  [[gnu::always_inline]] void release_oldest() {
    const Entry oldest = entries_[popped_++ % kLength];
    std::atomic_signal_fence(std::memory_order_seq_cst);
    bytes_ -= oldest.bytes;
    heap::release_fast(heap::this_thread.own, oldest.object, heap::release);
  }

  size_t pushed_ = 0;
  size_t popped_ = 0;
  size_t bytes_ = 0;
  std::array<Entry, kLength> entries_{};
};

}  // namespace cling::hardened
