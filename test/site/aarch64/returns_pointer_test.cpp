#include <gtest/gtest.h>

#include <random>

#include "samples.h"
#include "site/code.h"

namespace cling::site {
namespace {

bool returns(uintptr_t address) {
  CodeReader code;
  return may_return_pointer(code, address);
}

#define EXPECT_RETURNS(code) EXPECT_TRUE(returns(AFTER_CALL(code)))
#define EXPECT_KEEPS(code) EXPECT_FALSE(returns(AFTER_CALL(code)))

TEST(ReturnsPointer, InTheResultRegister) {
  EXPECT_RETURNS("ldp x29, x30, [sp], #16; autiasp; ret");
  EXPECT_RETURNS("retaa");
  EXPECT_KEEPS("str x0, [x19]; mov w0, wzr; retab");
  EXPECT_KEEPS("ldr x0, [x0]; ret");
  EXPECT_KEEPS("mov w0, w0; ret");
  EXPECT_KEEPS("cmp x0, #0; cset w0, eq; ret");
}

TEST(ReturnsPointer, AcrossACallOnlyInAPreservedRegister) {
  EXPECT_RETURNS("mov x19, x0; blraa x1, x2; mov x0, x19; ret");
  EXPECT_RETURNS("fmov d8, x0; blr x1; fmov x0, d8; ret");
  EXPECT_KEEPS("mov x9, x0; blr x1; mov x0, x9; ret");
  EXPECT_KEEPS("blraaz x1; ret");
}

TEST(ReturnsPointer, AcrossACallThatIsSeenToLeaveItAlone) {
  EXPECT_RETURNS("bl 2f; ret; 2: cbz x1, 3f; str x1, [x0]; 3: ret");
  EXPECT_KEEPS("bl 2f; ret; 2: cbz x1, 3f; ret; 3: mov x0, x1; ret");
  EXPECT_RETURNS(
      "mov x2, x0; adrp x0, 9b; ldr x1, [x0, #16]; add x0, x0, #16; blr x1; mov x0, x2; ret");
}

TEST(ReturnsPointer, ThroughAStackSlot) {
  EXPECT_RETURNS("stur x0, [x29, #-8]; blr x1; ldur x0, [x29, #-8]; ret");
  EXPECT_RETURNS("stp x1, x0, [sp, #-16]!; blr x1; ldp x2, x0, [sp], #16; ret");
  EXPECT_KEEPS("stp x1, x0, [sp, #-16]!; blr x1; ldp x0, x2, [sp], #16; ret");
  EXPECT_RETURNS(
      "str x0, [sp, #8]; blr x1; mov x12, #9000; sub sp, sp, x12; ldr x0, [sp, #9008]; ret");
  EXPECT_RETURNS(
      "add x1, sp, #9, lsl #12; str x0, [x1, #8]; blr x1; add x0, sp, #9, lsl #12;"
      "ldr x0, [x0, #8]; ret");
  EXPECT_RETURNS("str x0, [x19, #8]; blr x1; ldr x0, [x19, #8]; ret");
  EXPECT_KEEPS("str x0, [sp, #8]; blr x1; sub sp, sp, #16; ldr x0, [sp, #8]; ret");
  EXPECT_KEEPS("str x0, [sp]; str xzr, [sp]; ldr x0, [sp]; ret");
}

TEST(ReturnsPointer, WithAnOffsetOrAlignment) {
  EXPECT_RETURNS("str x19, [x0], #16; ret");
  EXPECT_RETURNS("add x1, x2, x0; add x1, x1, #63; and x0, x1, #-64; ret");
  EXPECT_RETURNS("add x1, x0, #8; mov x0, #0; csel x0, xzr, x1, eq; ret");
  EXPECT_RETURNS("madd x1, x2, x3, x0; sub x0, x1, x2; ret");
  EXPECT_KEEPS("add x1, x0, #8; sub x0, x1, x0; ret");
  EXPECT_KEEPS("lsr x0, x0, #4; ret");
  EXPECT_KEEPS("umulh x0, x0, x1; ret");
}

TEST(ReturnsPointer, OnAnyPathButThatOfANullResult) {
  EXPECT_RETURNS("tbnz w1, #0, 2f; mov x0, #0; ret; 2: ret");
  EXPECT_RETURNS("cbz x1, 2f; mov x0, #0; 2: ret");
  EXPECT_KEEPS("cbz x0, 2f; mov x0, x19; 2: ret");
  EXPECT_KEEPS("cbnz x0, 2f; ret; 2: mov x0, x19; ret");
  EXPECT_KEEPS("cmp x0, #0; b.eq 2f; mov x0, x19; 2: ret");
  EXPECT_KEEPS("brk #1; ret");
}

TEST(ReturnsPointer, ThroughFunctionsThatReturnTheirFirstArgument) {
  EXPECT_RETURNS("bl memset; ret");
  EXPECT_RETURNS(
      "adrp x3, :got:memmove; ldr x3, [x3, :got_lo12:memmove]; mov x2, x19; blr x3; ret");
  EXPECT_RETURNS("ldp x29, x30, [sp], #16; b memcpy");
  // Nothing calls this one, so its slot is still unbound.
  EXPECT_RETURNS("bl __strncpy_chk; ret");
  EXPECT_KEEPS("mov x1, x0; mov x0, x19; bl memcpy; ret");
  EXPECT_KEEPS("bl strlen; ret");
  EXPECT_KEEPS("b strlen");
}

TEST(ReturnsPointer, ThroughOutlinedCode) {
  EXPECT_RETURNS("bl 2f; blr x1; bl 3f; ret; 2: mov x20, x0; ret; 3: mov x0, x20; ret");
  EXPECT_RETURNS("bl 2f; mov x0, x20; ret; 2: mov x20, x0; b strlen");
  EXPECT_KEEPS("bl 2f; ret; 2: mov x20, x0; b strlen");
}

TEST(ReturnsPointer, IsAssumedPastAnUnknownJumpOrInLongCode) {
  EXPECT_RETURNS("br x1");
  EXPECT_RETURNS("braa x1, x2");
  EXPECT_KEEPS(".rept 510; ldp x1, x2, [sp], #16; .endr; mov x0, #0; ret");
  EXPECT_RETURNS(".rept 512; nop; .endr; mov x0, #0; ret");
}

TEST(Searches, SurviveRandomWordsBetweenUnreadablePages) {
  const LonelyPage page;
  std::mt19937 random(1);
  size_t keepers = 0;
  size_t callees = 0;
  for (int round = 0; round < 4; ++round) {
    for (uintptr_t at = page.begin(); at < page.end(); ++at)
      LonelyPage::write(at, {static_cast<uint8_t>(random())});
    for (uintptr_t at = page.begin(); at <= page.end(); at += 2) {
      CodeReader code;
      keepers += !returns(at);
      callees += find_callee(code, at) != 0;
      passes_constant_size_in(code, at, 48, kAllArguments);
    }
  }
  EXPECT_GT(keepers, 0U);
  EXPECT_GT(callees, 0U);
}

}  // namespace
}  // namespace cling::site
