// A barrier calls these with LLVM's preserve_most convention, so that the code around it need not
// give up its registers for a call that it seldom makes. That adds x9 to x15 to what any function
// preserves. The loader would change them in a lazy binding, which .variant_pcs rules out.

#define CLING_SAVE(first, second, offset)                                                 \
  "stp " #first ", " #second ", [sp, #" #offset "]\n.cfi_rel_offset " #first ", " #offset \
  "\n.cfi_rel_offset " #second ", " #offset " + 8\n"
#define CLING_RESTORE(first, second, offset)                              \
  "ldp " #first ", " #second ", [sp, #" #offset "]\n.cfi_restore " #first \
  "\n.cfi_restore " #second "\n"

// Hints 25 and 29 are PACIASP, which is a landing pad too, and AUTIASP.
// clang-format off
#define CLING_ENTRY(name, target) \
    ".pushsection .text\n" \
    ".globl " #name "\n" \
    ".type " #name ", %function\n" \
    ".variant_pcs " #name "\n" \
    ".p2align 4\n" \
    #name ":\n" \
    ".cfi_startproc\n" \
    "hint #25; .cfi_negate_ra_state\n" \
    "sub sp, sp, #80; .cfi_def_cfa_offset 80\n" \
    CLING_SAVE(x29, x30, 0) CLING_SAVE(x8, x9, 16) CLING_SAVE(x10, x11, 32) \
    CLING_SAVE(x12, x13, 48) CLING_SAVE(x14, x15, 64) \
    "mov x29, sp\n" \
    "bl " #target "\n" \
    CLING_RESTORE(x29, x30, 0) CLING_RESTORE(x8, x9, 16) CLING_RESTORE(x10, x11, 32) \
    CLING_RESTORE(x12, x13, 48) CLING_RESTORE(x14, x15, 64) \
    "add sp, sp, #80; .cfi_def_cfa_offset 0\n" \
    "hint #29; .cfi_negate_ra_state\n" \
    "ret\n" \
    ".cfi_endproc\n" \
    ".size " #name ", . - " #name "\n" \
    ".popsection"
// clang-format on

asm(CLING_ENTRY(__cling_v1_open_card, cling_open_by_number));
asm(CLING_ENTRY(__cling_v2_open, cling_open_for_store));
