#pragma once

#include <atomic>

#include "support/meta_heap.h"

namespace cling {

// A large variable that most programs never need. It starts as zero bytes. Any thread may use it.
template <class T>
class Lazy {
 public:
  // Null until it is made.
  T* find() const { return value_; }

  // Null if the meta-heap is exhausted. A thread that loses a race wastes only addresses.
  T* make() {
    if (T* none = nullptr; value_ == nullptr)
      value_.compare_exchange_strong(none, meta_heap::create_zeroed_array<T>(1));
    return value_;
  }

 private:
  std::atomic<T*> value_ = nullptr;
};

}  // namespace cling
