// Machine code for the tests, on aarch64.
#pragma once

#include <array>
#include <cstdint>

#include "../lonely_page.h"

// The return address of a call between two runs of assembly, which is read and never run.
#define AROUND(before, call, after)                                                               \
  [] {                                                                                            \
    uintptr_t address = 0;                                                                        \
    asm(".pushsection .text.samples, \"ax\"; .arch armv8.5-a; .balign 4; .fill 40, 4, 0\n" before \
        "; " call "; 9: " after                                                                   \
        "; .fill 40, 4, 0\n"                                                                      \
        ".arch armv8-a; .popsection; adrp %0, 9b; add %0, %0, :lo12:9b"                           \
        : "=r"(address));                                                                         \
    return address;                                                                               \
  }()
#define AROUND_CALL(before, after) AROUND(before, "blr x28", after)
#define BEFORE_CALL(code) AROUND_CALL(code, "")
#define AFTER_CALL(code) AROUND_CALL("", code)

// The bodies of two functions that call their second argument with their first. One call seems
// constant, and a far jump reaches it with any size. The other has no unwind information, and hides
// its return.
#define SEEMINGLY_CONSTANT                                                          \
  ".cfi_startproc; str x30, [sp, #-16]!; .cfi_def_cfa_offset 16\n"                  \
  ".cfi_offset x30, -16; cmp x0, #48; b.hi 2f; .rept 50; nop; .endr; mov w0, #48\n" \
  "2: blr x1; ldr x30, [sp], #16; ret; .cfi_endproc\n"
#define OPAQUE_WRAPPER "str x30, [sp, #-16]!; blr x1; ldr x9, [sp], #16; br x9\n"
// A plain wrapper, as a JIT compiler would write it.
inline constexpr std::array<uint32_t, 4> kGeneratedWrapper{0xf81f0ffe, 0xd63f0020, 0xf84107fe,
                                                           0xd65f03c0};

// Places in libunwind's context, which starts with x0 to x30.
inline constexpr size_t kContextFramePointer = 29;
inline constexpr size_t kContextStackPointer = 31;
inline constexpr size_t kContextProgramCounter = 32;

// As docs/sites.md promises.
inline constexpr size_t kStackForLearning = 8 * cling::kKiB;
// Below a thread's stack, in glibc.
inline constexpr size_t kSmallestGuard = 64 * cling::kKiB;

inline constexpr const char* kLibraryInC = "libgomp.so.1";
