// See os/processor.h, which includes this.
#pragma once

#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>

#define CLING_LARGEST_PAGE_SIZE 65536

namespace cling::os {

inline constexpr size_t kCacheLineSize = 64;
inline constexpr unsigned kAddressBits = 48;

// On most cores `yield` takes no time at all.
inline void relax() { asm volatile("isb"); }

[[gnu::always_inline]] inline void prefetch_for_write(const void* address) {
  __builtin_prefetch(address, 1);
}

[[gnu::always_inline]] inline bool set_bit(uint64_t& bits, size_t index) {
  const uint64_t bit = uint64_t{1} << index % 64;
  const bool was_set = (bits & bit) != 0;
  bits |= bit;
  return was_set;
}

[[gnu::always_inline]] inline uint32_t take_lowest_bit(uint64_t& bits) {
  const auto index = static_cast<uint32_t>(std::countr_zero(bits));
  bits &= bits - 1;
  return index;
}

[[gnu::always_inline]] inline bool count_down(int64_t& count) { return --count <= 0; }

[[gnu::always_inline]] inline bool holds(const std::atomic<uint64_t>& word, uint64_t value) {
  std::atomic_signal_fence(std::memory_order_seq_cst);
  const bool is_equal = word.load(std::memory_order_relaxed) == value;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  return is_equal;
}

[[gnu::always_inline]] inline uintptr_t without_tag(uintptr_t pointer) { return pointer << 8 >> 8; }

// A signature takes the bits that the kernel's addresses leave, so it may start at bit 39. XPACLRI
// clears just those, and does nothing on a processor that cannot sign. It is given a constant, so
// that a loop runs it once.
[[gnu::always_inline]] inline uintptr_t address_in(uintptr_t word) {
  register uintptr_t mask asm("x30") = (uintptr_t{1} << kAddressBits) - 1;
  asm("hint #7" : "+r"(mask));
  return word & mask;
}

inline uintptr_t thread_identity() {
  uintptr_t identity = 0;
  asm("mrs %0, tpidr_el0" : "=r"(identity));
  return identity;
}

inline uint64_t cycle_count() {
  uint64_t count = 0;
  asm volatile("mrs %0, cntvct_el0" : "=r"(count));
  return count;
}

inline long system_call(long number, uintptr_t first, uintptr_t second, uintptr_t third,
                        uintptr_t fourth, uintptr_t fifth, uintptr_t sixth) {
  register long x8 asm("x8") = number;
  register uintptr_t x0 asm("x0") = first;
  register uintptr_t x1 asm("x1") = second;
  register uintptr_t x2 asm("x2") = third;
  register uintptr_t x3 asm("x3") = fourth;
  register uintptr_t x4 asm("x4") = fifth;
  register uintptr_t x5 asm("x5") = sixth;
  asm volatile("svc #0"
               : "+r"(x0)
               : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
               : "memory");
  return static_cast<long>(x0);
}

}  // namespace cling::os
