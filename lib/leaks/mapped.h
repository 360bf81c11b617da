#pragma once

#include <cstddef>
#include <span>
#include <utility>

#include "os/pages.h"

namespace cling::leaks {

// A list with a mapping of its own, which only its used part has pages for. Making one takes no
// lock, so that can be done while the threads are stopped, and unlike the meta-heap it is given
// back.
template <class T>
class Mapped {
 public:
  Mapped() = default;
  ~Mapped() {
    if (!pages_.empty()) os::cancel_reservation(pages_);
  }
  Mapped(const Mapped&) = delete;
  Mapped& operator=(const Mapped&) = delete;

  // Call it once. False if the kernel refuses.
  [[nodiscard]] bool make(size_t capacity) {
    pages_ = os::reserve((capacity + 1) * sizeof(T));
    if (pages_.empty() || !os::open(pages_)) return false;
    capacity_ = capacity;
    return true;
  }

  // False if it is full.
  bool add(const T& item) {
    if (count_ == capacity_) return false;
    pointer_to<T>(pages_.begin)[count_++] = item;
    return true;
  }
  T take_last() { return pointer_to<T>(pages_.begin)[--count_]; }
  void keep_first(size_t count) { count_ = count; }

  bool empty() const { return count_ == 0; }
  std::span<T> items() const { return {pointer_to<T>(pages_.begin), count_}; }
  Extent pages() const { return pages_; }

 private:
  Extent pages_;
  size_t capacity_ = 0;
  size_t count_ = 0;
};

}  // namespace cling::leaks
