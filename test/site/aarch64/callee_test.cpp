// What lies behind a call, and the plugin's mark after it.

#include <gtest/gtest.h>

#include "samples.h"
#include "site/call_marks.h"
#include "site/code.h"

extern "C" void sample_function() {}
asm(".pushsection .data; .balign 8; sample_slot: .xword sample_function; .popsection\n"
    ".hidden sample_function");

namespace cling::site {
namespace {

bool calls_sample(uintptr_t return_address) {
  CodeReader code;
  return find_callee(code, return_address) == address_of(&sample_function);
}

#define LOAD_SLOT "adrp x16, sample_slot; ldr x17, [x16, :lo12:sample_slot];"
#define STUB LOAD_SLOT "add x16, x16, :lo12:sample_slot;"

TEST(Callee, IsFoundBehindAnyStub) {
  EXPECT_TRUE(calls_sample(AROUND("", "bl sample_function", "")));
  EXPECT_TRUE(calls_sample(AROUND(LOAD_SLOT "mov x0, x19", "blr x17", "")));
  EXPECT_TRUE(calls_sample(AROUND("", "bl 2f", "2:" STUB "br x17")));
  EXPECT_TRUE(calls_sample(AROUND("", "bl 2f", "2: bti c;" STUB "autia1716; br x17")));
  CodeReader code;
  EXPECT_EQ(find_callee(code, AROUND("", "bl 2f", "2: ldr x16, 3f; br x16; 3: .xword 0x1234")),
            0x1234U);
  EXPECT_TRUE(calls_sample(
      AROUND("", "bl 2f", "2: adrp x16, 3f; add x16, x16, :lo12:3f; br x16; 3:" STUB "br x17")));
  EXPECT_TRUE(calls_sample(AROUND("", "bl 2f", "2: mov x0, x19; b 3f; 3:" STUB "br x17")));
}

TEST(Callee, IsUnknownIfARegisterNamesIt) {
  CodeReader code;
  EXPECT_EQ(find_callee(code, AROUND("ldr x8, [x0, #16]", "blr x8", "")), 0U);
  EXPECT_EQ(find_callee(code, AROUND(LOAD_SLOT "ldr x17, [x17]", "blr x17", "")), 0U);
}

TEST(Callee, OnlyACallLeavesAReturnAddress) {
  CodeReader code;
  EXPECT_TRUE(follows_call(code, AROUND("", "bl 9f", "")));
  EXPECT_TRUE(follows_call(code, AROUND("", "blraa x1, x2", "")));
  EXPECT_FALSE(follows_call(code, AROUND("", "b 9f", "")));
  EXPECT_FALSE(follows_call(code, AROUND("", "ret", "")));
  EXPECT_FALSE(follows_call(code, AROUND("", "bl 9f", "") + 2));
}

// A function that saves only its return address, and then runs `code`.
#define IS_OUTLINED(code, callee)                                                                 \
  is_outlined_call(reader, AROUND(".cfi_startproc; paciasp; str x30, [sp, #-16]!;" code, "bl 2f", \
                                  "ldr x30, [sp], #16; ret; .cfi_endproc; 2:" callee))

TEST(Callee, WithoutAFrameMayBeCalledFromOutlinedCode) {
  CodeReader reader;
  EXPECT_TRUE(IS_OUTLINED("mov w0, #48", "b malloc"));
  EXPECT_FALSE(IS_OUTLINED("cbz x0, 9f", "b malloc"));
  EXPECT_FALSE(IS_OUTLINED("mov w0, #48", STUB "br x17"));
  EXPECT_FALSE(IS_OUTLINED("mov w0, #48", "stp x29, x30, [sp, #-16]!; bl malloc"));
}

#define MARK(flags, name)                                                                        \
  ".pushsection .rodata; .skip 3000; 1: .ascii \"\\177cling1\"; .byte " flags "; .asciz \"" name \
  "\"; .popsection; adrp xzr, 1b; .reloc ., R_AARCH64_ADD_ABS_LO12_NC, 1b; movz xzr, #0;"

ChainMarks marks_at(uintptr_t return_address) {
  CodeReader code;
  return read_marks(code, {&return_address, 1});
}

TEST(CallMarks, AreFoundInTheStraightCodeAfterACall) {
  EXPECT_EQ(marks_at(AFTER_CALL(MARK("1", "Near"))).name, "Near");
  EXPECT_EQ(marks_at(AFTER_CALL("ldp x1, x2, [sp]; b 2f; ret; 2:" MARK("1", "Far"))).name, "Far");
  EXPECT_EQ(marks_at(AFTER_CALL("bl 2f;" MARK("1", "Past") "2: mov x19, x0; ret")).name, "Past");
  EXPECT_EQ(marks_at(AFTER_CALL("blr x1;" MARK("1", "Other"))).name, "");
}

TEST(CallMarks, StandForAJumpOnlyBeforeAReturn) {
  EXPECT_TRUE(
      marks_at(AFTER_CALL(MARK("13", "") "ldp x29, x30, [sp], #16; retaa")).ends_in_wrapper);
  EXPECT_FALSE(marks_at(AFTER_CALL(MARK("13", "") "blr x1; ret")).ends_in_wrapper);
}

}  // namespace
}  // namespace cling::site
