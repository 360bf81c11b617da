#include <gtest/gtest.h>

#include "samples.h"
#include "site/code.h"

namespace cling::site {
namespace {

constexpr ArgumentSet kFirst = 1;
constexpr ArgumentSet kSecond = 2;
constexpr ArgumentSet kThird = 4;

ArgumentSet first_argument_of(uintptr_t return_address) {
  CodeReader code;
  return trace_arguments(code, return_address).sources_of(kFirst);
}

// What the first argument of `call` is made of, in a function that starts with `code`.
#define EXPECT_SOURCES_OF(code, call, outside, expected)                                       \
  EXPECT_EQ(                                                                                   \
      first_argument_of(AROUND(".cfi_startproc; " code, call, "ret; .cfi_endproc; " outside)), \
      expected)
#define EXPECT_SOURCES(code, expected) EXPECT_SOURCES_OF(code, "blr x28", "", expected)

TEST(TraceArguments, ThroughRegistersAndArithmetic) {
  EXPECT_SOURCES("bti c; paciasp", kFirst);
  EXPECT_SOURCES("mov w0, w2", kThird);
  EXPECT_SOURCES("mov x0, x7", kLaterArguments);
  EXPECT_SOURCES("mov x0, x8", 0);
  EXPECT_SOURCES("mul x1, x1, x2; add x0, x1, #15; and x0, x0, #-16", kSecond | kThird);
  EXPECT_SOURCES("umulh x8, x1, x2; cmp xzr, x8; csinv x0, x1, xzr, eq", kSecond);
  EXPECT_SOURCES("sub x0, x2, x1", kSecond | kThird);
  EXPECT_SOURCES("ucvtf d0, x1; fmov d1, #1.5; fmul d0, d0, d1; fcvtzu x0, d0", kSecond);
  EXPECT_SOURCES("mov w0, #48", 0);
}

TEST(TraceArguments, ThroughTheFrame) {
  EXPECT_SOURCES("stp x1, x2, [sp, #-32]!; ldr x0, [sp, #8]", kThird);
  EXPECT_SOURCES("stp x29, x30, [sp, #-32]!; mov x29, sp; str x1, [x29, #24]; ldr x0, [sp, #24]",
                 kSecond);
  EXPECT_SOURCES("sub sp, sp, #32; str x1, [sp, #8]; ldr x0, [sp, #24]", 0);
  EXPECT_SOURCES("sub sp, sp, #32; ldr x0, [sp, #32]", kLaterArguments);
  EXPECT_SOURCES("mov x12, #9008; sub sp, sp, x12; str x1, [sp, #16]; ldr x0, [sp, #16]", kSecond);
  EXPECT_SOURCES(
      "sub x9, sp, #256; and sp, x9, #-64; mov x19, sp; str x1, [x19, #8];"
      "sub sp, sp, x2; ldr x0, [x19, #8]",
      kSecond);
}

TEST(TraceArguments, ThroughAFunctionThatComputesTheSize) {
  EXPECT_SOURCES("mov x0, x2; blr x9", kThird);
  EXPECT_SOURCES(
      "sub sp, sp, #48; mov x0, x2; .irp n, 1, 2, 3, 4, 5, 6, 7; mov x\\n, #0; .endr;"
      "add x8, sp, #8; blr x9; ldr x0, [sp, #16]",
      kThird);
  EXPECT_SOURCES("adrp x9, :got:strlen; ldr x9, [x9, :got_lo12:strlen]; blr x9", 0);
}

TEST(TraceArguments, PastCallsThatKeepRegisters) {
  // As an outline atomic, which GCC may know to leave x2 alone.
  EXPECT_SOURCES_OF("mov x0, #1; bl 2f; mov x0, x2", "blr x28",
                    "2: cbz w16, 3f; ldaddal x0, x0, [x1]; ret; 3: ldxr x0, [x1]; ret", kThird);
  EXPECT_SOURCES("adrp x0, 9f; ldr x1, [x0]; add x0, x0, #0; blr x1; mov x0, x2", kThird);
}

TEST(TraceArguments, ThroughOutlinedCode) {
  EXPECT_SOURCES_OF("bl 2f; blr x9; mov x0, x19", "blr x28", "2: mov x19, x2; ret", kThird);
  EXPECT_SOURCES_OF("mov x19, x1", "bl 2f", "2: mov x0, x19; b malloc", kSecond);
  // This one has a frame, and so is a function that jumps within itself.
  EXPECT_SOURCES_OF("nop", "bl 2f", "2: str x30, [sp, #-16]!; mov x0, x1; b 3f; 3: ret", kFirst);
}

TEST(TraceArguments, OnAnyPath) {
  EXPECT_SOURCES("mov x0, x1; cbnz x0, 2f; mov x0, x2; 2: nop", kSecond | kThird);
}

TEST(TraceArguments, BehindAnArgumentUnlessAConstantMultipliesIt) {
  EXPECT_SOURCES("ldp x1, x0, [x1]; add x0, x0, #16", kBehindArgument);
  EXPECT_SOURCES("ldp x2, x3, [x1]; mul x0, x2, x3", kBehindArgument);
  EXPECT_SOURCES("ldr w0, [x1, #8]; sbfiz x0, x0, #3, #32", 0);
  EXPECT_SOURCES("mov w8, #24; ldr w0, [x1, #8]; umull x0, w0, w8", 0);
  EXPECT_SOURCES("ldr x0, [x1, #8]; add x0, x0, x0, lsl #1", 0);
}

TEST(TraceArguments, AnyArgumentCountsIfTheWayFromTheEntryIsHidden) {
  EXPECT_SOURCES("br x9", kAllArguments);
  EXPECT_SOURCES(".cfi_def_cfa_offset 32; mov x0, x19", kAllArguments);
}

}  // namespace
}  // namespace cling::site
