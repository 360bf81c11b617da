#pragma once

#include <atomic>

namespace cling::refcount {

// Replaces `expected` by `desired`, unless another thread or a signal handler has changed the word.
template <class T>
[[gnu::always_inline]] inline bool replace(std::atomic<T>& word, T expected, T desired) {
  return word.compare_exchange_strong(expected, desired);
}

// The same care, for setting bits.
[[gnu::always_inline]] inline void set_bits(std::atomic<uint32_t>& word, uint32_t bits) {
  word |= bits;
}

}  // namespace cling::refcount
