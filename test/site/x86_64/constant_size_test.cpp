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

bool is_constant_for_wrapper(uintptr_t address, size_t size) {
  CodeReader code;
  return passes_constant_size_in(code, address, size, kAllArguments);
}

TEST(ConstantSize, IsTheImmediateInTheSizeArgument) {
  EXPECT_TRUE(is_constant(BEFORE_CALL("mov edi, 48")));
  EXPECT_TRUE(is_constant(BEFORE_CALL("mov edi, 48; mov [rsp + 8], rax; lea rsi, [rdi + 1]")));
  EXPECT_TRUE(is_constant(BEFORE_CALL("mov esi, 48; xor edi, edi"), 48, kSecond));
  EXPECT_TRUE(is_constant(BEFORE_CALL("mov edx, 48; mov esi, 64"), 48, kThird));
}

TEST(ConstantSize, MustEqualTheRequest) {
  EXPECT_FALSE(is_constant(BEFORE_CALL("mov edi, 48"), 47));
  EXPECT_FALSE(is_constant(BEFORE_CALL("mov edi, 48"), 56));
}

TEST(ConstantSize, IsNotAnAlignmentOrAnotherRegister) {
  EXPECT_FALSE(is_constant(BEFORE_CALL("mov rsi, r12; mov edi, 64"), 64, kSecond));
  EXPECT_FALSE(is_constant(BEFORE_CALL("mov r15d, 48")));
}

TEST(ConstantSize, IsNotAMinimum) {
  EXPECT_FALSE(is_constant(BEFORE_CALL("mov edi, 48; cmp rax, rdi; cmovae rdi, rax")));
  EXPECT_FALSE(is_constant(BEFORE_CALL("cmp rdi, 48; jae 2f; mov edi, 48; 2:")));
  EXPECT_FALSE(is_constant(BEFORE_CALL("mov edi, 48; jb 2f; mov rdi, rax; 2:")));
}

TEST(ConstantSize, DoesNotSurviveAWriteOrAnotherCall) {
  EXPECT_FALSE(is_constant(BEFORE_CALL("mov edi, 48; add rdi, rax")));
  EXPECT_FALSE(is_constant(BEFORE_CALL("mov edi, 48; mov dil, al")));
  EXPECT_FALSE(is_constant(BEFORE_CALL("mov edi, 48; stosb")));
  EXPECT_FALSE(is_constant(BEFORE_CALL("mov edi, 48; call rax")));
}

TEST(ConstantSize, MustBeNearTheCall) {
  EXPECT_TRUE(is_constant(BEFORE_CALL("mov edi, 48; .fill 24, 1, 0x90")));
  EXPECT_FALSE(is_constant(BEFORE_CALL("mov edi, 48; .fill 40, 1, 0x90")));
}

TEST(ConstantSize, OfAProductNeedsBothFactors) {
  EXPECT_TRUE(is_constant(BEFORE_CALL("mov esi, 16; mov edi, 3"), 48, kFirstTimesSecond));
  EXPECT_TRUE(is_constant(BEFORE_CALL("mov edx, 48; mov esi, 1"), 48, kSecondTimesThird));
  EXPECT_FALSE(is_constant(BEFORE_CALL("mov rsi, rax; mov edi, 1"), 48, kFirstTimesSecond));
  EXPECT_FALSE(is_constant(BEFORE_CALL("mov esi, 48; mov rdi, rax"), 48, kFirstTimesSecond));
}

TEST(ConstantSize, ForAWrapperIsAnyArgumentLessAHeader) {
  EXPECT_TRUE(is_constant_for_wrapper(BEFORE_CALL("mov ecx, 48"), 48));
  EXPECT_TRUE(is_constant_for_wrapper(BEFORE_CALL("mov r9d, 48"), 80));
  EXPECT_FALSE(is_constant_for_wrapper(BEFORE_CALL("mov ecx, 48"), 81));
  EXPECT_FALSE(is_constant_for_wrapper(BEFORE_CALL("mov ecx, 48"), 40));
  EXPECT_FALSE(is_constant_for_wrapper(BEFORE_CALL("mov eax, 48"), 48));
}

TEST(ConstantSize, ForAWrapperIsNotAFlag) {
  EXPECT_FALSE(is_constant_for_wrapper(BEFORE_CALL("mov esi, 1"), 1));
  EXPECT_FALSE(is_constant_for_wrapper(BEFORE_CALL("mov esi, 8"), 32));
}

TEST(ConstantSize, StaysWithinReadablePages) {
  const LonelyPage page;
  const std::initializer_list<uint8_t> move_and_call{0xbf, 48, 0, 0, 0, 0xff, 0xd3};
  LonelyPage::write(page.begin(), move_and_call);
  LonelyPage::write(page.end() - move_and_call.size(), move_and_call);
  EXPECT_TRUE(is_constant(page.begin() + move_and_call.size()));
  EXPECT_TRUE(is_constant(page.end()));
  EXPECT_FALSE(is_constant(page.begin()));
  EXPECT_FALSE(is_constant(page.end() + 8));
  EXPECT_FALSE(is_constant(0));
}

}  // namespace
}  // namespace cling::site
