// A barrier calls these with LLVM's preserve_most convention, so that the code around it need not
// give up its registers for a call that it seldom makes. Only the vector registers change.

#define CLING_PUSH(name) \
  "push %" #name "; .cfi_adjust_cfa_offset 8; .cfi_rel_offset %" #name ", 0\n"
#define CLING_POP(name) "pop %" #name "; .cfi_adjust_cfa_offset -8; .cfi_restore %" #name "\n"

// clang-format off
#define CLING_ENTRY(name, target) \
    ".pushsection .text\n" \
    ".globl " #name "\n" \
    ".type " #name ", @function\n" \
    ".p2align 4\n" \
    #name ":\n" \
    ".cfi_startproc\n" \
    "endbr64\n" \
    CLING_PUSH(rax) CLING_PUSH(rcx) CLING_PUSH(rdx) CLING_PUSH(rsi) CLING_PUSH(rdi) \
    CLING_PUSH(r8) CLING_PUSH(r9) CLING_PUSH(r10) CLING_PUSH(r11) \
    "call " #target "\n" \
    CLING_POP(r11) CLING_POP(r10) CLING_POP(r9) CLING_POP(r8) \
    CLING_POP(rdi) CLING_POP(rsi) CLING_POP(rdx) CLING_POP(rcx) CLING_POP(rax) \
    "ret\n" \
    ".cfi_endproc\n" \
    ".size " #name ", . - " #name "\n" \
    ".popsection"
// clang-format on

asm(CLING_ENTRY(__cling_v1_open_card, cling_open_by_number));
asm(CLING_ENTRY(__cling_v2_open, cling_open_for_store));
