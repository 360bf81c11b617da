// The stack switches that hosts/stacks.cpp declares.
#pragma once

asm(R"(
  .pushsection .text
  .macro switch_with_frame name, after
    \name: .cfi_startproc
    push %rbx; sub $4096, %rsp; .cfi_adjust_cfa_offset 4104; .cfi_offset %rbx, -16
    mov %rsp, %rbx; mov %rdx, %rsp; call *%rsi
    \after
    1: mov %rbx, %rsp; add $4096, %rsp; pop %rbx; ret; .cfi_endproc
  .endm
  switch_with_frame switch_plainly, nop
  switch_with_frame switch_and_jump_back, "lea 1f(%rip), %rcx; jmp *%rcx"

  switch_with_wild_frame_pointer: .cfi_startproc
  push %rbp; .cfi_adjust_cfa_offset 8; .cfi_offset %rbp, -16
  mov %rsp, %rbp; .cfi_def_cfa_register %rbp
  push %rbx; mov %rsp, %rbx; mov %rdx, %rsp; lea 4096(%rdx), %rbp; call *%rsi
  mov %rbx, %rsp; pop %rbx; pop %rbp; ret; .cfi_endproc
  .popsection
)");
