// See os/processor.h, which includes this.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#define CLING_LARGEST_PAGE_SIZE 4096

namespace cling::os {

inline constexpr size_t kCacheLineSize = 64;
inline constexpr unsigned kAddressBits = 47;

inline void relax() { __builtin_ia32_pause(); }

// Compilers make a fetch for reading of __builtin_prefetch, unless they know the processor.
[[gnu::always_inline]] inline void prefetch_for_write(const void* address) {
  asm volatile("prefetchw (%0)" : : "r"(address));
}

[[gnu::always_inline]] inline bool set_bit(uint64_t& bits, size_t index) {
  bool was_set = false;
  asm("bts %2, %0" : "+r"(bits), "=@ccc"(was_set) : "r"(index));
  return was_set;
}

[[gnu::always_inline]] inline uint32_t take_lowest_bit(uint64_t& bits) {
  uint64_t index = 0;
  asm("rep bsf %1, %0; btr %0, %1" : "=&r"(index), "+r"(bits) : : "cc");
  return static_cast<uint32_t>(index);
}

// Compilers make four instructions of it.
[[gnu::always_inline]] inline bool count_down(int64_t& count) {
  bool has_run_out = false;
  asm("subq $1, %0" : "+m"(count), "=@ccle"(has_run_out));
  return has_run_out;
}

// Compilers do not make one instruction of an atomic load and a comparison.
[[gnu::always_inline]] inline bool holds(const std::atomic<uint64_t>& word, uint64_t value) {
  bool is_equal = false;
  asm volatile("cmp %2, %1" : "=@ccz"(is_equal) : "m"(word), "r"(value) : "memory");
  return is_equal;
}

[[gnu::always_inline]] inline uintptr_t without_tag(uintptr_t pointer) { return pointer; }
[[gnu::always_inline]] inline uintptr_t address_in(uintptr_t word) { return word; }

inline uintptr_t thread_identity() {
  uintptr_t identity = 0;
  asm("mov %%fs:0, %0" : "=r"(identity));
  return identity;
}

inline uint64_t cycle_count() { return __builtin_ia32_rdtsc(); }

inline long system_call(long number, uintptr_t first, uintptr_t second, uintptr_t third,
                        uintptr_t fourth, uintptr_t fifth, uintptr_t sixth) {
  register uintptr_t r10 asm("r10") = fourth;
  register uintptr_t r8 asm("r8") = fifth;
  register uintptr_t r9 asm("r9") = sixth;
  asm volatile("syscall"
               : "+a"(number)
               : "D"(first), "S"(second), "d"(third), "r"(r10), "r"(r8), "r"(r9)
               : "rcx", "r11", "memory");
  return number;
}

}  // namespace cling::os
