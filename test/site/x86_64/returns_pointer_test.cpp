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
  EXPECT_RETURNS("add rsp, 8; ret");
  EXPECT_KEEPS("mov [rbx], rax; xor eax, eax; ret");
  EXPECT_KEEPS("mov rax, [rax]; ret");
  EXPECT_KEEPS("mov eax, eax; ret");
  EXPECT_KEEPS("sete al; ret");
}

TEST(ReturnsPointer, AcrossACallOnlyInAPreservedRegister) {
  EXPECT_RETURNS("mov r12, rax; call rbx; mov rax, r12; ret");
  EXPECT_KEEPS("mov r11, rax; call rbx; mov rax, r11; ret");
  EXPECT_KEEPS("call rbx; ret");
}

TEST(ReturnsPointer, ThroughAStackSlot) {
  EXPECT_RETURNS("mov [rbp - 8], rax; call rbx; mov rax, [rbp - 8]; leave; ret");
  EXPECT_RETURNS("mov [rsp + 8], rax; call rbx; sub rsp, 16; mov rax, [rsp + 24]; ret");
  EXPECT_RETURNS("push rax; call rbx; pop rax; ret");
  EXPECT_KEEPS("mov [rsp + 8], rax; call rbx; sub rsp, 16; mov rax, [rsp + 8]; ret");
  EXPECT_KEEPS("mov [rbp - 8], rax; mov [rbp - 8], rcx; mov rax, [rbp - 8]; ret");
}

TEST(ReturnsPointer, WithAnOffsetOrAlignment) {
  EXPECT_RETURNS("mov [rax], rbx; add rax, 8; ret");
  EXPECT_RETURNS("lea rdx, [rax + rcx + 63]; and rdx, -64; mov rax, rdx; ret");
  EXPECT_RETURNS("lea rdx, [rax + 8]; xor eax, eax; test ecx, ecx; cmovne rax, rdx; ret");
  EXPECT_KEEPS("lea rdx, [rax + 8]; sub rax, rdx; ret");
  EXPECT_KEEPS("shr rax, 4; ret");
}

TEST(ReturnsPointer, OnAnyOnePath) {
  EXPECT_RETURNS("test ecx, ecx; jne 2f; xor eax, eax; ret; 2: ret");
  EXPECT_RETURNS("jmp 3f; 2: ret; 3: dec ecx; jne 3b; jmp 2b");
}

TEST(ReturnsPointer, NotJustBecauseANullResultIsPassedOn) {
  EXPECT_KEEPS("test rax, rax; je 2f; mov [rbx], rax; mov rax, rbx; 2: ret");
  EXPECT_KEEPS("test rax, rax; jne 2f; ret; 2: mov rax, rbx; ret");
  EXPECT_RETURNS("test rax, rax; jne 2f; call rbx; ud2; 2: ret");
  EXPECT_RETURNS("mov [rbp - 8], rax; cmp qword ptr [rbp - 8], 0; jne 2f; ud2; 2: ret");
}

TEST(ReturnsPointer, ThroughFunctionsThatReturnTheirFirstArgument) {
  EXPECT_RETURNS("mov rdi, rax; call memset@PLT; ret");
  EXPECT_RETURNS("mov rdi, rax; call [rip + memmove@GOTPCREL]; ret");
  EXPECT_RETURNS("mov rdi, rax; pop rbx; jmp memcpy@PLT");
  // Nothing calls this one, so its slot is still unbound.
  EXPECT_RETURNS("mov rdi, rax; call __strncpy_chk@PLT; ret");
  EXPECT_KEEPS("mov rsi, rax; call memcpy@PLT; ret");
  EXPECT_KEEPS("mov rdi, rax; call strlen@PLT; ret");
}

TEST(ReturnsPointer, NotPastATrap) {
  EXPECT_KEEPS("ud2; ret");
  EXPECT_KEEPS("int3; ret");
}

TEST(ReturnsPointer, IsAssumedPastAnUnknownJumpOrInLongCode) {
  EXPECT_RETURNS("jmp rcx; ret");
  EXPECT_KEEPS("2: push rax; jmp 2b");
  EXPECT_KEEPS(".fill 510, 1, 0x90; xor eax, eax; ret");
  EXPECT_RETURNS(".fill 512, 1, 0x90; xor eax, eax; ret");
}

TEST(ReturnsPointer, StaysWithinReadablePages) {
  const LonelyPage page;
  LonelyPage::write(page.end() - 2, {0x31, 0xc0});
  EXPECT_FALSE(returns(page.end() - 2));
  LonelyPage::write(page.end() - 2, {0x48, 0x89});
  EXPECT_TRUE(returns(page.end() - 2));
  EXPECT_TRUE(returns(page.end()));
  EXPECT_TRUE(returns(0));
}

TEST(ReturnsPointer, SurvivesRandomBytes) {
  const LonelyPage page;
  std::mt19937 random(1);
  size_t keepers = 0;
  for (int round = 0; round < 4; ++round) {
    for (uintptr_t at = page.begin(); at < page.end(); ++at)
      LonelyPage::write(at, {static_cast<uint8_t>(random())});
    for (uintptr_t at = page.begin(); at < page.end(); ++at) keepers += !returns(at);
  }
  EXPECT_GT(keepers, 0U);
}

}  // namespace
}  // namespace cling::site
