// What the runtime needs from the processor, apart from reading code (site/x86_64/).
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#ifndef __x86_64__
#error "Cling supports x86-64 only: port os/processor.h and site/x86_64/"
#endif

namespace cling::os {

inline constexpr size_t kCacheLineSize = 64;
// Protection never changes within this.
inline constexpr size_t kSmallestPageSize = 4096;
inline constexpr size_t kHugePageSize = size_t{2} << 20;
// The kernel maps nothing higher unless a program asks for such an address.
inline constexpr unsigned kAddressBits = 47;

inline void relax() { __builtin_ia32_pause(); }

// Starts to fetch a cache line that is about to be written. The address need not be mapped.
// Compilers make a fetch for reading of __builtin_prefetch, unless they know the processor.
[[gnu::always_inline]] inline void prefetch_for_write(const void* address) {
  asm volatile("prefetchw (%0)" : : "r"(address));
}

// Sets bit `index` modulo 64, and returns whether it was set already. Not atomic.
[[gnu::always_inline]] inline bool set_bit(uint64_t& bits, size_t index) {
  bool was_set = false;
  asm("bts %2, %0" : "+r"(bits), "=@ccc"(was_set) : "r"(index));
  return was_set;
}

// Clears the lowest bit of `bits`, which has one, and returns its index.
[[gnu::always_inline]] inline uint32_t take_lowest_bit(uint64_t& bits) {
  uint64_t index = 0;
  asm("rep bsf %1, %0; btr %0, %1" : "=&r"(index), "+r"(bits) : : "cc");
  return static_cast<uint32_t>(index);
}

// Subtracts one, and returns whether that leaves nothing. Compilers make four instructions of it.
[[gnu::always_inline]] inline bool count_down(int64_t& count) {
  bool has_run_out = false;
  asm("subq $1, %0" : "+m"(count), "=@ccle"(has_run_out));
  return has_run_out;
}

// A relaxed load and a comparison, as the one instruction that compilers do not make of them.
[[gnu::always_inline]] inline bool holds(const std::atomic<uint64_t>& word, uint64_t value) {
  bool is_equal = false;
  asm volatile("cmp %2, %1" : "=@ccz"(is_equal) : "m"(word), "r"(value) : "memory");
  return is_equal;
}

// Unique among live threads, and unchanged in the child of a fork.
inline uintptr_t thread_identity() {
  uintptr_t identity = 0;
  asm("mov %%fs:0, %0" : "=r"(identity));
  return identity;
}

// Returns the result, or the negated error number. Unlike libc's wrappers it leaves errno alone,
// is no cancellation point, and cannot be interposed by code that allocates.
inline long system_call(long number, uintptr_t first = 0, uintptr_t second = 0, uintptr_t third = 0,
                        uintptr_t fourth = 0, uintptr_t fifth = 0, uintptr_t sixth = 0) {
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
