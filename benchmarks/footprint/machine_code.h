// CALL_MALLOC is the assembly of a function that passes its argument on to malloc. kCode is a
// function that passes its first argument to its second.
#pragma once

#include <cstdint>

#if defined(__x86_64__)

#define CALL_MALLOC                                           \
  "sub $8, %rsp; .cfi_adjust_cfa_offset 8; call malloc@PLT\n" \
  "add $8, %rsp; .cfi_adjust_cfa_offset -8; ret"
// push %rax; call *%rsi; pop %rcx; ret
constexpr uint8_t kCode[12] = {0x50, 0xff, 0xd6, 0x59, 0xc3};

#elif defined(__aarch64__)

#define CALL_MALLOC                                                                \
  "bti c; str x30, [sp, #-16]!; .cfi_adjust_cfa_offset 16; .cfi_offset x30, -16\n" \
  "bl malloc; ldr x30, [sp], #16; .cfi_adjust_cfa_offset -16; .cfi_restore x30; ret"
// str x30, [sp, #-16]!; blr x1; ldr x30, [sp], #16; ret
constexpr uint32_t kCode[] = {0xf81f0ffe, 0xd63f0020, 0xf84107fe, 0xd65f03c0};

#endif
