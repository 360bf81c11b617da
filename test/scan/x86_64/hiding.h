// Puts the complement of `bits` in one place, and leaves no copy of it anywhere else.
#pragma once

#include <atomic>
#include <cstdint>

#define PRESERVED_REGISTER "r15"
#define FLIP(bits) asm volatile("not %0" : "+r"(bits))

inline void store_flipped(volatile void* place, uintptr_t bits) {
  asm volatile("mov %1, (%0); notq (%0)" : : "r"(place), "r"(bits) : "memory");
}

// These two set `ready`, and keep it in a register until `done` is set.
inline void hold_flipped(uintptr_t bits, std::atomic<bool>& ready, std::atomic<bool>& done) {
  asm volatile("not %0; movb $1, (%1); 1: pause; cmpb $0, (%2); je 1b; not %0"
               : "+&r"(bits)
               : "r"(&ready), "r"(&done)
               : "memory", "cc");
}

inline void hold_flipped_in_vector(uintptr_t bits, std::atomic<bool>& ready,
                                   std::atomic<bool>& done) {
  asm volatile(
      "not %0; movq %0, %%xmm9; not %0; movb $1, (%1);"
      "1: pause; cmpb $0, (%2); je 1b; pxor %%xmm9, %%xmm9"
      : "+&r"(bits)
      : "r"(&ready), "r"(&done)
      : "memory", "cc", "xmm9");
}
