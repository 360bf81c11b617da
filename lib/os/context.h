// A thread's registers and its stack pointer. Each processor's folder defines what is declared
// here, and these:
//
//   kRedZone            A function may keep data this far below the stack pointer.
//   PreservedRegisters  Those that a call preserves: the only ones in which a caller can keep a
//                       pointer. save_preserved_registers() fills it in.
//   stack_pointer()
//   TagsIgnored         While one lives, no memory tag keeps this thread from reading.
//   Vectors             The sets of vector instructions that a scan can use, narrowest first.
#pragma once

#include <ucontext.h>

#include <cstdint>

#include "os/extent.h"
#include "os/platform.h"
#include CLING_FOR_PROCESSOR(os, context.h)

namespace cling::os {

// What the kernel saved for a signal handler.
uintptr_t stack_pointer_of(const ucontext_t& context);
uintptr_t instruction_of(const ucontext_t& context);
// For a page fault.
bool is_writing(const ucontext_t& context);
// Whether the signal came in a wait for one of libc's locks, which goes on afterwards.
bool is_waiting_for_lock(const ucontext_t& context);
Extent general_registers_of(const ucontext_t& context);
Extent vector_registers_of(const ucontext_t& context);

// Calls `function(argument)` with the stack pointer at `top`, which is a multiple of 16.
void call_on_stack(uintptr_t top, void (*function)(const void*),
                   const void* argument) asm("cling_call_on_stack");

template <class Task>
void call_erased(const void* task) {
  (*static_cast<const Task*>(task))();
}
template <class Task>
void call_on_stack(uintptr_t top, const Task& task) {
  call_on_stack(top, call_erased<Task>, &task);
}

// The widest that the processor and the kernel allow.
Vectors widest_vectors();

// Zeroes the vector registers, but for what a call preserves of them.
void clear_vector_registers();

// While it lives, no protection key keeps this thread from reading.
class AllKeysOpen {
 public:
  AllKeysOpen();
  ~AllKeysOpen();
  AllKeysOpen(const AllKeysOpen&) = delete;
  AllKeysOpen& operator=(const AllKeysOpen&) = delete;

 private:
  uint64_t keys_ = 0;
};

}  // namespace cling::os
