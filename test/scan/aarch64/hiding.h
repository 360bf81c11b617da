// Puts the complement of `bits` in one place, and leaves no copy of it anywhere else.
#pragma once

#include <atomic>
#include <cstdint>

#define PRESERVED_REGISTER "x28"
#define FLIP(bits) asm volatile("mvn %0, %0" : "+r"(bits))

inline void store_flipped(volatile void* place, uintptr_t bits) {
  asm volatile("mvn %0, %0; str %0, [%1]; mvn %0, %0" : "+&r"(bits) : "r"(place) : "memory");
}

// These two set `ready`, and keep it in a register until `done` is set.
inline void hold_flipped(uintptr_t bits, std::atomic<bool>& ready, std::atomic<bool>& done) {
  asm volatile("mvn %0, %0; mov w9, #1; stlrb w9, [%1]; 1: ldarb w9, [%2]; cbz w9, 1b; mvn %0, %0"
               : "+&r"(bits)
               : "r"(&ready), "r"(&done)
               : "memory", "x9");
}

inline void hold_flipped_in_vector(uintptr_t bits, std::atomic<bool>& ready,
                                   std::atomic<bool>& done) {
  asm volatile(
      "mvn %0, %0; mov v20.d[1], %0; mvn %0, %0; mov w9, #1; stlrb w9, [%1];"
      "1: ldarb w9, [%2]; cbz w9, 1b; movi d20, #0"
      : "+&r"(bits)
      : "r"(&ready), "r"(&done)
      : "memory", "x9", "v20");
}
