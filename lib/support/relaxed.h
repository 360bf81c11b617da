#pragma once

#include <atomic>

namespace cling {

// A field that other threads may read while one writes it, where a stale value does no harm or
// something else orders the accesses. It compiles to plain loads and stores.
template <class T>
class Relaxed {
 public:
  constexpr Relaxed() = default;
  constexpr Relaxed(T value) : value_(value) {}  // NOLINT(google-explicit-constructor)

  T get() const { return value_.load(std::memory_order_relaxed); }
  operator T() const { return get(); }  // NOLINT(google-explicit-constructor)

  Relaxed& operator=(T value) {
    value_.store(value, std::memory_order_relaxed);
    return *this;
  }

  // Several threads may do this at once.
  void clear(T bits) { value_.fetch_and(~bits, std::memory_order_relaxed); }

 private:
  std::atomic<T> value_{};
};

}  // namespace cling
