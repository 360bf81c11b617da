#include <gtest/gtest.h>

#include "samples.h"
#include "site/code.h"

namespace cling::site {
namespace {

using enum SizeArgument;

bool is_constant(uintptr_t address, size_t size = 48, SizeArgument argument = kFirst) {
  CodeReader code;
  return passes_constant_size(code, address, size, argument);
}

TEST(ConstantSize, IsLoadedInAnyWay) {
  EXPECT_TRUE(is_constant(BEFORE_CALL("mov x0, #48")));
  EXPECT_TRUE(is_constant(BEFORE_CALL("mov w0, #48; stp x0, x1, [sp, #-16]!; add x1, x0, #1")));
  EXPECT_TRUE(is_constant(BEFORE_CALL("orr w0, wzr, #48")));
  EXPECT_TRUE(is_constant(BEFORE_CALL("mov w0, #0x2345; movk w0, #1, lsl #16"), 0x12345));
  EXPECT_TRUE(is_constant(BEFORE_CALL("movn w0, #0xfffe, lsl #16"), 0x1ffff));
  EXPECT_TRUE(is_constant(BEFORE_CALL("mov x19, #48; mov x0, x19; mov x19, x1")));
  EXPECT_TRUE(is_constant(BEFORE_CALL("mov w2, #48; mov w1, #64"), 48, kThird));
}

TEST(ConstantSize, MustEqualTheRequestInItsRegister) {
  EXPECT_FALSE(is_constant(BEFORE_CALL("mov w0, #48"), 56));
  EXPECT_FALSE(is_constant(BEFORE_CALL("mov x1, x19; mov w0, #64"), 64, kSecond));
  EXPECT_FALSE(is_constant(BEFORE_CALL("movk x0, #48")));
}

TEST(ConstantSize, IsNotAMinimum) {
  EXPECT_FALSE(is_constant(BEFORE_CALL("mov w0, #48; cmp x1, x0; csel x0, x1, x0, hs")));
  EXPECT_FALSE(is_constant(BEFORE_CALL("cmp x0, #48; b.hs 2f; mov w0, #48; 2:")));
  EXPECT_FALSE(is_constant(BEFORE_CALL("cbnz x1, 2f; mov w1, #48; 2: mov x0, x1")));
  EXPECT_FALSE(is_constant(AROUND_CALL("mov w0, #48; 2:", "ret; mov x0, x19; b 2b")));
  EXPECT_TRUE(is_constant(BEFORE_CALL("cbz x1, 2f; nop; 2: mov w0, #48")));
}

TEST(ConstantSize, DoesNotSurviveAWriteOrAnotherCall) {
  EXPECT_FALSE(is_constant(BEFORE_CALL("mov w0, #48; madd x0, x1, x2, x0")));
  EXPECT_FALSE(is_constant(BEFORE_CALL("mov w0, #48; ldp x1, x0, [sp]")));
  EXPECT_FALSE(is_constant(BEFORE_CALL("mov w0, #48; str x1, [x0], #8")));
  EXPECT_FALSE(is_constant(BEFORE_CALL("mov w0, #48; fmov x0, d1")));
  EXPECT_FALSE(is_constant(BEFORE_CALL("mov w0, #48; blr x1")));
}

TEST(ConstantSize, MustBeNearTheCall) {
  EXPECT_TRUE(is_constant(BEFORE_CALL("mov w0, #48; .rept 11; nop; .endr")));
  EXPECT_FALSE(is_constant(BEFORE_CALL("mov w0, #48; .rept 12; nop; .endr")));
}

TEST(ConstantSize, MayBeInOutlinedCode) {
  EXPECT_TRUE(is_constant(AROUND("", "bl 2f", "ret; 2: mov w0, #48; b malloc")));
  EXPECT_TRUE(is_constant(AROUND("mov w0, #48", "bl 2f", "ret; 2: mov x19, x1; b malloc")));
  EXPECT_FALSE(is_constant(AROUND("mov w0, #48", "bl 2f", "ret; 2: mov x0, x19; b malloc")));
}

TEST(ConstantSize, OfAProductNeedsBothFactors) {
  EXPECT_TRUE(is_constant(BEFORE_CALL("mov x1, #8; mov x0, x1"), 64, kFirstTimesSecond));
  EXPECT_FALSE(is_constant(BEFORE_CALL("mov w1, #48; mov x0, x19"), 48, kFirstTimesSecond));
}

TEST(ConstantSize, ForAWrapperIsAnyOfEightArguments) {
  CodeReader code;
  EXPECT_TRUE(passes_constant_size_in(code, BEFORE_CALL("mov w7, #48"), 64, kAllArguments));
  EXPECT_FALSE(passes_constant_size_in(code, BEFORE_CALL("mov w8, #48"), 64, kAllArguments));
}

TEST(ConstantSize, StaysWithinReadablePages) {
  const LonelyPage page;
  const std::initializer_list<uint8_t> move_and_call{0x00, 0x06, 0x80, 0x52,
                                                     0x20, 0x00, 0x3f, 0xd6};
  LonelyPage::write(page.begin(), move_and_call);
  LonelyPage::write(page.end() - move_and_call.size(), move_and_call);
  EXPECT_TRUE(is_constant(page.begin() + move_and_call.size()));
  EXPECT_TRUE(is_constant(page.end()));
  EXPECT_FALSE(is_constant(page.begin()));
  EXPECT_FALSE(is_constant(page.end() - 1));
  EXPECT_FALSE(is_constant(page.end() + 8));
  EXPECT_FALSE(is_constant(0));
}

}  // namespace
}  // namespace cling::site
