#include "os/context.h"

#include <sys/auxv.h>
#include <sys/syscall.h>

#include "os/pages.h"
#include "os/processor.h"

namespace cling::os {
namespace {

// After the general registers, a signal frame has a list of records that ends with an empty one.
struct Record {
  uint32_t magic;
  uint32_t size;
  // Of a fault, or the address of the records that did not fit.
  uint64_t value;
  uint32_t size_of_others;
};
constexpr uint32_t kFaultRecord = 0x45535201;
constexpr uint32_t kOthersRecord = 0x45585401;

// The first record with this magic number, or else the empty one.
const Record& find_record(const ucontext_t& context, uint32_t magic) {
  const auto* record = pointer_to<const Record>(address_of(context.uc_mcontext.__reserved));
  while (record->size != 0 && record->magic != magic)
    record = pointer_to<const Record>(address_of(record) + record->size);
  return *record;
}

// For an instruction that accesses memory.
bool is_store(uint32_t instruction) {
  const auto matches = [&](uint32_t mask, uint32_t bits) { return (instruction & mask) == bits; };
  if (matches(0xffff'ffe0, 0xd50b'7420)) return true;                    // DC ZVA
  if (matches(0x1e00'0000, 0x0400'0000)) return instruction >> 29 == 7;  // SVE
  if (matches(0x3f20'fc00, 0x3820'c000)) return false;                   // LDAPR
  if (matches(0x3f20'0c00, 0x3820'0000)) return true;                    // SWP, LDADD and so on
  if (matches(0x3fa0'0000, 0x08a0'0000)) return true;                    // CAS
  if (matches(0xbfa0'0000, 0x0820'0000)) return true;                    // CASP
  if (matches(0x3e80'0000, 0x3880'0000)) return false;                   // A load with a sign
  return matches(0x0a40'0000, 0x0800'0000);
}

// Bits of AT_HWCAP2.
constexpr uint64_t kMemoryTags = uint64_t{1} << 18;
constexpr uint64_t kKeys = uint64_t{1} << 63;

bool has(uint64_t feature) {
  // Kept, because barriers ask. Relaxed: threads that race store the same value.
  static constinit std::atomic<uint64_t> features = 0;
  if (features.load(std::memory_order_relaxed) == 0)
    features.store(getauxval(AT_HWCAP2) | 1, std::memory_order_relaxed);
  return (features.load(std::memory_order_relaxed) & feature) != 0;
}

// The registers have numbers here, because older assemblers lack their names: POR_EL0 and TCO.
uint64_t exchange_keys(uint64_t keys) {
  uint64_t old = 0;
  asm volatile("mrs %0, s3_3_c10_c2_4; msr s3_3_c10_c2_4, %1; isb"
               : "=&r"(old)
               : "r"(keys)
               : "memory");
  return old;
}

bool exchange_tag_checks(bool are_wanted) {
  constexpr uint64_t kOverride = uint64_t{1} << 25;
  uint64_t old = 0;
  asm volatile("mrs %0, s3_3_c4_c2_7; msr s3_3_c4_c2_7, %1"
               : "=&r"(old)
               : "r"(are_wanted ? 0 : kOverride)
               : "memory");
  return old == 0;
}

}  // namespace

uintptr_t stack_pointer_of(const ucontext_t& context) { return context.uc_mcontext.sp; }
uintptr_t instruction_of(const ucontext_t& context) { return context.uc_mcontext.pc; }

bool is_writing(const ucontext_t& context) {
  if (const Record& fault = find_record(context, kFaultRecord); fault.size != 0) {
    constexpr uint64_t kDataAbort = 0x24;
    constexpr uint64_t kWrite = 1 << 6;
    constexpr uint64_t kCacheMaintenance = 1 << 8;
    return (fault.value >> 26 & 0x3f) == kDataAbort &&
           (fault.value & (kWrite | kCacheMaintenance)) == kWrite;
  }
  // Emulators leave that record out.
  const uintptr_t instruction = instruction_of(context);
  return is_readable(instruction) && is_store(*pointer_to<const uint32_t>(instruction));
}

bool is_waiting_for_lock(const ucontext_t& context) {
  const auto& registers = context.uc_mcontext.regs;
  return registers[8] == SYS_futex && registers[1] == kFutexWait;
}

Extent general_registers_of(const ucontext_t& context) {
  return Extent::at(address_of(context.uc_mcontext.regs), sizeof(context.uc_mcontext.regs));
}

// All records, and so the registers of SVE and SME too. Those that did not fit follow the others.
Extent vector_registers_of(const ucontext_t& context) {
  const Record& last = find_record(context, kOthersRecord);
  return {address_of(context.uc_mcontext.__reserved),
          last.size == 0 ? address_of(&last) : last.value + last.size_of_others};
}

// Hints 25 and 29 are PACIASP, which is a landing pad too, and AUTIASP.
asm(R"(
  .pushsection .text
  .p2align 2
  .type cling_call_on_stack, %function
  .hidden cling_call_on_stack
  .globl cling_call_on_stack
cling_call_on_stack:
  .cfi_startproc
  hint #25
  .cfi_negate_ra_state
  stp x29, x30, [sp, #-16]!
  .cfi_def_cfa_offset 16
  .cfi_offset x29, -16
  .cfi_offset x30, -8
  mov x29, sp
  .cfi_def_cfa_register x29
  mov sp, x0
  mov x0, x2
  blr x1
  mov sp, x29
  .cfi_def_cfa_register sp
  ldp x29, x30, [sp], #16
  .cfi_def_cfa_offset 0
  .cfi_restore x29
  .cfi_restore x30
  hint #29
  .cfi_negate_ra_state
  ret
  .cfi_endproc
  .size cling_call_on_stack, . - cling_call_on_stack
  .popsection
)");

Vectors widest_vectors() { return Vectors::kNone; }

// A write to part of a register zeroes the rest, at any length of vector. There are so many general
// registers that some would keep an address for long, so those go too.
[[gnu::noinline]] void clear_vector_registers() {
  asm volatile(
      ".irp n, 0,1,2,3,4,5,6,7,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
      "movi d\\n, #0\n.endr\n"
      ".irp n, 8,9,10,11,12,13,14,15\nfmov d\\n, d\\n\n.endr\n"
      ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17\nmov x\\n, #0\n.endr"
      :
      :
      : "x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13",
        "x14", "x15", "x16", "x17", "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v16", "v17",
        "v18", "v19", "v20", "v21", "v22", "v23", "v24", "v25", "v26", "v27", "v28", "v29", "v30",
        "v31");
}

AllKeysOpen::AllKeysOpen() {
  constexpr uint64_t kAllAllowed = 0x7777'7777'7777'7777;
  if (has(kKeys)) keys_ = exchange_keys(kAllAllowed);
}

AllKeysOpen::~AllKeysOpen() {
  if (keys_ != 0) exchange_keys(keys_);
}

TagsIgnored::TagsIgnored() : were_checked_(has(kMemoryTags) && exchange_tag_checks(false)) {}

TagsIgnored::~TagsIgnored() {
  if (were_checked_) exchange_tag_checks(true);
}

}  // namespace cling::os
