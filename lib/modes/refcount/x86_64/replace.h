#pragma once

#include <atomic>

#include "os/threads.h"

namespace cling::refcount {

// Replaces `expected` by `desired`, unless another thread or a signal handler has changed the word.
template <class T>
[[gnu::always_inline]] inline bool replace(std::atomic<T>& word, T expected, T desired) {
  if (!os::is_single_threaded()) return word.compare_exchange_strong(expected, desired);
  // No signal can split one instruction, and without the lock prefix it is several times as fast.
  bool is_replaced = false;
  asm volatile("cmpxchg %3, %1"
               : "=@ccz"(is_replaced), "+m"(word), "+a"(expected)
               : "r"(desired)
               : "memory");
  return is_replaced;
}

// The same care, for setting bits.
[[gnu::always_inline]] inline void set_bits(std::atomic<uint32_t>& word, uint32_t bits) {
  if (os::is_single_threaded())
    asm volatile("or %1, %0" : "+m"(word) : "r"(bits) : "memory", "cc");
  else
    word |= bits;
}

}  // namespace cling::refcount
