// The stack switches that hosts/stacks.cpp declares.
#pragma once

asm(R"(
  .pushsection .text
  .balign 4
  .globl switch_plainly, switch_and_jump_back, switch_with_wild_frame_pointer
  .macro switch_with_frame name, after
    \name: .cfi_startproc
    bti c; stp x19, x30, [sp, #-16]!; sub sp, sp, #4096
    .cfi_adjust_cfa_offset 4112; .cfi_offset x19, -16; .cfi_offset x30, -8
    mov x19, sp; mov sp, x2; blr x1
    \after
    1: bti j; mov sp, x19; add sp, sp, #4096; ldp x19, x30, [sp], #16; ret; .cfi_endproc
  .endm
  switch_with_frame switch_plainly, nop
  switch_with_frame switch_and_jump_back, "adr x3, 1f; br x3"

  switch_with_wild_frame_pointer: .cfi_startproc
  bti c; stp x29, x30, [sp, #-32]!
  .cfi_adjust_cfa_offset 32; .cfi_offset x29, -32; .cfi_offset x30, -24
  mov x29, sp; .cfi_def_cfa_register x29
  str x19, [sp, #16]; mov x19, sp; mov sp, x2; add x29, x2, #4096; blr x1
  mov sp, x19; ldr x19, [sp, #16]; ldp x29, x30, [sp], #32; ret; .cfi_endproc
  .popsection
)");
