#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstddef>

#include "support/meta_heap.h"

namespace cling {

// An array for elements that are numbered as they come. They start as zero bytes and never move.
// Each chunk is twice the last, so a short array shares its page with other state.
// One thread at a time may call `make`; any may read.
template <class T, size_t kCapacity, size_t kFirstLength>
class GrowingArray {
  static_assert(std::has_single_bit(kFirstLength));

 public:
  // Null if the meta-heap is exhausted.
  T* make(size_t index) {
    const size_t number = chunk_of(index);
    if (chunks_[number] == nullptr) {
      const size_t length = std::min(start_of(number + 1), kCapacity) - start_of(number);
      chunks_[number] = meta_heap::create_zeroed_array<T>(length);
    }
    return chunks_[number] == nullptr ? nullptr : &(*this)[index];
  }

  // For an element that was made.
  T& operator[](size_t index) const {
    const size_t number = chunk_of(index);
    return chunks_[number].load()[index - start_of(number)];
  }

 private:
  static constexpr size_t chunk_of(size_t index) {
    return std::bit_width(index / kFirstLength + 1) - 1;
  }
  static constexpr size_t start_of(size_t chunk) { return (kFirstLength << chunk) - kFirstLength; }

  std::array<std::atomic<T*>, std::bit_width((kCapacity - 1) / kFirstLength + 1)> chunks_{};
};

}  // namespace cling
