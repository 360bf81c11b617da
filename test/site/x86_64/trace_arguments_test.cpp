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

// What the first argument of a call is made of, in a function that starts with `code`.
#define EXPECT_SOURCES(code, expected) \
  EXPECT_EQ(first_argument_of(AROUND_CALL(".cfi_startproc; " code, "ret; .cfi_endproc")), expected)

TEST(TraceArguments, ThroughRegistersAndArithmetic) {
  EXPECT_SOURCES("nop", kFirst);
  EXPECT_SOURCES("mov rdi, rdx", kThird);
  EXPECT_SOURCES("imul rsi, rdx; lea rdi, [rsi + 15]; and rdi, -16", kSecond | kThird);
  EXPECT_SOURCES("mov edi, 48", 0);
  EXPECT_SOURCES("xor edi, edi", 0);
}

TEST(TraceArguments, ThroughTheFrame) {
  EXPECT_SOURCES("push rbp; mov rbp, rsp; mov [rbp - 8], rsi; mov rdi, [rbp - 8]", kSecond);
  EXPECT_SOURCES("mov [rsp - 8], rsi; sub rsp, 24; mov rdi, [rsp + 16]", kSecond);
  EXPECT_SOURCES("mov [rsp - 8], rsi; sub rsp, 24; mov rdi, [rsp + 8]", 0);
  EXPECT_SOURCES("push rax; mov rdi, [rsp + 16]", kLaterArguments);
}

TEST(TraceArguments, ThroughAFunctionThatComputesTheSize) {
  EXPECT_SOURCES("mov rdi, rdx; call rcx; mov rdi, rax", kThird);
  EXPECT_SOURCES(
      "sub rsp, 40; mov rsi, rdx; lea rdi, [rsp + 8]; xor edx, edx; xor ecx, ecx;"
      "xor r8d, r8d; xor r9d, r9d; call rbx; mov rdi, [rsp + 16]",
      kThird);
  EXPECT_SOURCES("call strlen@PLT; mov rdi, rax", 0);
  EXPECT_SOURCES("call rcx", 0);
}

TEST(TraceArguments, OnAnyPath) {
  EXPECT_SOURCES("mov rdi, rsi; test rdi, rdi; jne 2f; mov rdi, rdx; 2: nop", kSecond | kThird);
}

TEST(TraceArguments, BehindAnArgumentUnlessAConstantMultipliesIt) {
  EXPECT_SOURCES("mov rdi, [rsi + 8]; add rdi, 16", kBehindArgument);
  EXPECT_SOURCES("mov rdi, [rsi + 8]; shl rdi, 3", 0);
}

TEST(TraceArguments, AnyArgumentCountsIfTheWayFromTheEntryIsHidden) {
  EXPECT_SOURCES("jmp rax", kAllArguments);
  EXPECT_SOURCES(".cfi_def_cfa_offset 32; mov rdi, rbx", kAllArguments);
}

}  // namespace
}  // namespace cling::site
