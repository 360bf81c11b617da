#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

#include "os/pages.h"
#include "support/meta_heap.h"

namespace cling::scan {

// An array in the meta-heap, which no scan reads, that is kept from one scan to the next.
template <class T>
class Scratch {
 public:
  // Keeps the contents. Keeps the size too if the meta-heap is exhausted.
  void grow_to(size_t size) { grow_to(size, items_.size()); }
  // The same, without the contents.
  void replace_if_below(size_t size) { grow_to(size, 0); }

  std::span<T> items() const { return items_; }
  size_t size() const { return items_.size(); }
  T& operator[](size_t index) const { return items_[index]; }

 private:
  void grow_to(size_t size, size_t kept) {
    if (size <= items_.size()) return;
    size = std::max(size, 2 * items_.size());
    T* larger = meta_heap::create_zeroed_array<T>(size);
    if (larger == nullptr) return;
    std::copy_n(items_.begin(), kept, larger);
    os::discard(Extent::at(address_of(items_.data()), items_.size_bytes()));
    items_ = {larger, size};
  }

  std::span<T> items_;
};

}  // namespace cling::scan
