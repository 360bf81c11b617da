// A thread's registers and its stack pointer. Like processor.h, this is specific to x86-64.
#pragma once

#include <ucontext.h>

#include <array>
#include <cstddef>
#include <cstdint>

#include "os/extent.h"

namespace cling::os {

// A function may keep data this far below the stack pointer.
inline constexpr size_t kRedZone = 128;

// The registers that a call preserves: the only ones in which a caller can keep a pointer.
using PreservedRegisters = std::array<uintptr_t, 6>;

[[gnu::always_inline]] inline void save_preserved_registers(PreservedRegisters& registers) {
  asm volatile(
      "mov %%rbx, 0(%0); mov %%rbp, 8(%0); mov %%r12, 16(%0);"
      "mov %%r13, 24(%0); mov %%r14, 32(%0); mov %%r15, 40(%0)"
      :
      : "a"(registers.data())
      : "memory");
}

[[gnu::always_inline]] inline uintptr_t stack_pointer() {
  uintptr_t value = 0;
  asm volatile("mov %%rsp, %0" : "=r"(value));
  return value;
}

// What the kernel saved for a signal handler.
uintptr_t stack_pointer_of(const ucontext_t& context);
// Whether the signal came in a wait for one of glibc's locks, which goes on afterwards.
bool is_waiting_for_lock(const ucontext_t& context);
Extent general_registers_of(const ucontext_t& context);
Extent vector_registers_of(const ucontext_t& context);

// Calls `function(argument)` with the stack pointer at `top`, which is a multiple of 16.
void call_on_stack(uintptr_t top, void (*function)(const void*),
                   const void* argument) asm("cling_call_on_stack");

enum class Vectors : uint8_t { kNone, kAvx2, kAvx512 };

// The widest that the processor, the kernel and glibc's tunables allow.
Vectors widest_vectors();

// Zeroes the vector registers, none of which a call preserves.
void clear_vector_registers();

// While it lives, no protection key keeps this thread from reading.
class AllKeysOpen {
 public:
  AllKeysOpen();
  ~AllKeysOpen();
  AllKeysOpen(const AllKeysOpen&) = delete;
  AllKeysOpen& operator=(const AllKeysOpen&) = delete;

 private:
  uint32_t closed_keys_ = 0;
};

}  // namespace cling::os
