// Machine code for the tests, on x86-64.
#pragma once

#include <array>
#include <cstdint>

#include "../lonely_page.h"

// The return address of a call between two runs of assembly, in Intel's syntax.
#define AROUND_CALL(before, after)                                \
  [] {                                                            \
    uintptr_t address = 0;                                        \
    asm(".pushsection .text.samples, \"ax\"; .fill 64, 1, 0xcc\n" \
        ".intel_syntax noprefix\n" before "; call rbx; 9: " after \
        "; int3\n"                                                \
        ".att_syntax; .popsection; lea 9b(%%rip), %0"             \
        : "=r"(address));                                         \
    return address;                                               \
  }()
#define BEFORE_CALL(code) AROUND_CALL(code, "")
#define AFTER_CALL(code) AROUND_CALL("", code)

// The bodies of two functions that call their second argument with their first. One call seems
// constant, and a far jump reaches it with any size. The other has no unwind information, and hides
// its return.
#define SEEMINGLY_CONSTANT                                    \
  ".cfi_startproc; push %rax; .cfi_adjust_cfa_offset 8\n"     \
  "cmp $48, %rdi; ja 2f; .fill 200, 1, 0x90; mov $48, %edi\n" \
  "2: call *%rsi; pop %rcx; ret; .cfi_endproc\n"
#define OPAQUE_WRAPPER "push %rax; call *%rsi; pop %rcx; pop %rcx; jmp *%rcx\n"
// A plain wrapper, as a JIT compiler would write it.
inline constexpr std::array<uint8_t, 8> kGeneratedWrapper{0x50, 0xff, 0xd6, 0x59, 0xc3};

// Places in libunwind's context, which starts with rax, rbx, rcx, rdx, rdi, rsi, rbp and rsp.
inline constexpr size_t kContextFramePointer = 6;
inline constexpr size_t kContextStackPointer = 7;
inline constexpr size_t kContextProgramCounter = 16;

// As docs/sites.md promises.
inline constexpr size_t kStackForLearning = 6 * cling::kKiB;
// Below a thread's stack, in glibc.
inline constexpr size_t kSmallestGuard = 4 * cling::kKiB;

inline constexpr const char* kLibraryInC = "libsqlite3.so.0";
