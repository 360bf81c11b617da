#include "os/context.h"

#include <cpuid.h>
#include <sys/syscall.h>

#include <atomic>

#include "os/processor.h"

namespace cling::os {
namespace {

// What the processor has and the kernel has enabled.
enum Feature : uint8_t { kAreKnown = 1, kAvx = 2, kAvx2AndBmi2 = 4, kAvx512 = 8, kKeys = 16 };

unsigned ask_for_features() {
  std::array<unsigned, 4> basic{};
  std::array<unsigned, 4> extended{};
  __get_cpuid(1, basic.data(), &basic[1], &basic[2], &basic[3]);
  __get_cpuid_count(7, 0, extended.data(), &extended[1], &extended[2], &extended[3]);
  // The kinds of register that the kernel saves.
  unsigned saved = 0;
  if ((basic[2] & bit_OSXSAVE) != 0) asm volatile("xgetbv" : "=a"(saved) : "c"(0) : "rdx");
  constexpr unsigned kAvxState = 0x06;
  constexpr unsigned kAvx512State = 0xe6;

  const auto has_all = [](unsigned word, unsigned bits) { return (word & bits) == bits; };
  unsigned features = kAreKnown;
  if (has_all(extended[2], bit_OSPKE)) features |= kKeys;
  if (!has_all(basic[2], bit_AVX) || !has_all(saved, kAvxState)) return features;
  if (has_all(extended[1], bit_AVX2 | bit_BMI2)) features |= kAvx2AndBmi2;
  if (has_all(extended[1], bit_AVX512F) && has_all(saved, kAvx512State)) features |= kAvx512;
  return features | kAvx;
}

bool has(Feature feature) {
  // Kept, because a virtual machine traps each question.
  static constinit std::atomic<unsigned> features = 0;
  if (features == 0) features = ask_for_features();
  return (features & feature) != 0;
}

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

uintptr_t instruction_of(const ucontext_t& context) {
  return static_cast<uintptr_t>(context.uc_mcontext.gregs[REG_RIP]);
}

bool is_writing(const ucontext_t& context) {
  constexpr greg_t kWriteBit = 2;
  return (context.uc_mcontext.gregs[REG_ERR] & kWriteBit) != 0;
}

bool is_waiting_for_lock(const ucontext_t& context) {
  // To restart a call, the kernel puts its number back.
  const auto& registers = context.uc_mcontext.gregs;
  return registers[REG_RAX] == SYS_futex && registers[REG_RSI] == kFutexWait;
}

Extent general_registers_of(const ucontext_t& context) {
  return Extent::at(address_of(context.uc_mcontext.gregs), sizeof(gregset_t));
}

Extent vector_registers_of(const ucontext_t& context) {
  const uintptr_t area = address_of(context.uc_mcontext.fpregs);
  if (area == 0) return {};
  // The SSE area ends with the kernel's note on how much more follows.
  constexpr size_t kSseSize = 512;
  constexpr uint32_t kMagic = 0x46505853;
  struct Note {
    uint32_t magic, size_with_end_mark;
    uint64_t kinds;
    uint32_t size;
    std::array<uint32_t, 7> unused;
  };
  const Note* note = pointer_to<const Note>(area + kSseSize) - 1;
  return Extent::at(area, note->magic == kMagic ? note->size : kSseSize);
}

asm(R"(
  .pushsection .text
  .type cling_call_on_stack, @function
  .hidden cling_call_on_stack
  .globl cling_call_on_stack
cling_call_on_stack:
  .cfi_startproc
  endbr64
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
  if (!has(kAvx2AndBmi2)) return Vectors::kNone;
  return has(kAvx512) ? Vectors::kAvx512 : Vectors::kAvx2;
}

void clear_vector_registers() {
  if (has(kAvx)) asm volatile("vzeroall");
  if (!has(kAvx512)) return;
  asm volatile(
      ".irp n, 16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31;"
      "vpxord %zmm\\n, %zmm\\n, %zmm\\n; .endr");
}

AllKeysOpen::AllKeysOpen() {
  if (!has(kKeys)) return;
  keys_ = read_keys();
  write_keys(0);
}

AllKeysOpen::~AllKeysOpen() {
  if (keys_ != 0) write_keys(static_cast<uint32_t>(keys_));
}

}  // namespace cling::os
