#pragma once

#include <array>
#include <atomic>
#include <cstddef>

#include "support/lazy.h"
#include "support/meta_heap.h"

namespace cling {

// An array whose elements start as zero bytes, never move, and take memory a chunk at a time.
// One thread at a time may call `make`; any may read.
template <class T, size_t kCapacity, size_t kChunkLength = 1024>
class SparseArray {
 public:
  // Null if the meta-heap is exhausted.
  T* make(size_t index) {
    if (chunks_.make() == nullptr) return nullptr;
    std::atomic<T*>& chunk = (*chunks_.find())[index / kChunkLength];
    if (chunk == nullptr) chunk = meta_heap::create_zeroed_array<T>(kChunkLength);
    return find(index);
  }

  // Null if no element near this one was made.
  T* find(size_t index) const {
    const auto* chunks = chunks_.find();
    T* chunk = chunks == nullptr ? nullptr : (*chunks)[index / kChunkLength].load();
    return chunk == nullptr ? nullptr : chunk + index % kChunkLength;
  }

  // For an element that was made.
  T& operator[](size_t index) const {
    return (*chunks_.find())[index / kChunkLength].load()[index % kChunkLength];
  }

 private:
  Lazy<std::array<std::atomic<T*>, (kCapacity + kChunkLength - 1) / kChunkLength>> chunks_;
};

}  // namespace cling
