#include "os/context.h"

// glibc's header uses C's name for the type.
#undef _Bool
#define _Bool bool  // NOLINT(readability-identifier-naming)
#include <linux/futex.h>
#include <sys/platform/x86.h>
#include <sys/syscall.h>

#include <csignal>

namespace cling::os {
namespace {

uint32_t read_keys() {
  uint32_t keys = 0;
  asm volatile("rdpkru" : "=a"(keys) : "c"(0) : "rdx");
  return keys;
}

void write_keys(uint32_t keys) { asm volatile("wrpkru" : : "a"(keys), "c"(0), "d"(0) : "memory"); }

}  // namespace

uintptr_t stack_pointer_of(const ucontext_t& context) {
  return static_cast<uintptr_t>(context.uc_mcontext.gregs[REG_RSP]);
}

bool is_waiting_for_lock(const ucontext_t& context) {
  // To restart a call, the kernel puts its number back.
  const auto& registers = context.uc_mcontext.gregs;
  return registers[REG_RAX] == SYS_futex && registers[REG_RSI] == FUTEX_WAIT_PRIVATE;
}

Extent general_registers_of(const ucontext_t& context) {
  return Extent::at(address_of(context.uc_mcontext.gregs), sizeof(gregset_t));
}

Extent vector_registers_of(const ucontext_t& context) {
  const uintptr_t area = address_of(context.uc_mcontext.fpregs);
  if (area == 0) return {};
  // The SSE area ends with the kernel's note on how much more follows.
  const auto* note = pointer_to<const _fpx_sw_bytes>(area + sizeof(_fpstate)) - 1;
  return Extent::at(area, note->magic1 == FP_XSTATE_MAGIC1 ? note->xstate_size : sizeof(_fpstate));
}

asm(R"(
  .pushsection .text
  .type cling_call_on_stack, @function
  .hidden cling_call_on_stack
  .globl cling_call_on_stack
cling_call_on_stack:
  .cfi_startproc
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  mov %rdi, %rsp
  mov %rdx, %rdi
  call *%rsi
  leave
  .cfi_def_cfa %rsp, 8
  ret
  .cfi_endproc
  .size cling_call_on_stack, . - cling_call_on_stack
  .popsection
)");

Vectors widest_vectors() {
  if (!CPU_FEATURE_ACTIVE(AVX2) || !CPU_FEATURE_ACTIVE(BMI2)) return Vectors::kNone;
  return CPU_FEATURE_ACTIVE(AVX512F) ? Vectors::kAvx512 : Vectors::kAvx2;
}

void clear_vector_registers() {
  if (CPU_FEATURE_ACTIVE(AVX)) asm volatile("vzeroall");
  if (!CPU_FEATURE_ACTIVE(AVX512F)) return;
  asm volatile(
      ".irp n, 16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31;"
      "vpxord %zmm\\n, %zmm\\n, %zmm\\n; .endr");
}

AllKeysOpen::AllKeysOpen() {
  if (!CPU_FEATURE_PRESENT(OSPKE)) return;
  closed_keys_ = read_keys();
  write_keys(0);
}

AllKeysOpen::~AllKeysOpen() {
  if (closed_keys_ != 0) write_keys(closed_keys_);
}

}  // namespace cling::os
