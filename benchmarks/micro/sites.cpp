#include "sites.h"

// The assembler makes these in a moment, where a compiler takes a minute over as many templates.
static_assert(kSiteCount == 10000 && size_of_site(9) == 32, "keep the assembly in step");
asm(R"(
  .pushsection .data.rel.ro
  .balign 8
  .globl kSites
kSites:
  .popsection

  .pushsection .text
  .set site, 0
  .rept 10000
  .balign 16
1:
  .cfi_startproc
  push %rbx
  .cfi_adjust_cfa_offset 8
  .cfi_offset %rbx, -16
  mov %rdi, %rbx
  mov $(16 + site % 8 * 16), %edi
  call malloc@PLT
  mov %rax, (%rbx)
  pop %rbx
  .cfi_adjust_cfa_offset -8
  ret
  .cfi_endproc

  .pushsection .data.rel.ro
  .quad 1b
  .popsection
  .set site, site + 1
  .endr
  .popsection
)");
