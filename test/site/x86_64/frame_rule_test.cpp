// Frame rules, and the stacks that are captured with them.

#include <alloca.h>
#include <gtest/gtest.h>

#include "../frames.h"
#include "site/unwind_row.h"

// Each calls its argument from a frame of one shape.
extern "C" {
Caller frame_that_saves_rbp, frame_by_rbp, bare_frame_by_rbp, realigned_frame,
    frame_that_switches_stacks, frame_by_rbx, frame_by_expression, frame_with_8_returns;
}
asm(R"(
  .pushsection .text
  .macro function name
    .globl \name
    \name: .cfi_startproc
  .endm
  .macro save register
    push \register; .cfi_adjust_cfa_offset 8; .cfi_rel_offset \register, 0
  .endm
  .macro frame_with_returns count
    function frame_with_\count\()_returns
    sub $8, %rsp; .cfi_adjust_cfa_offset 8
    .rept \count; .cfi_remember_state; nop; .cfi_restore_state; nop; .endr
    call *%rdi; add $8, %rsp; ret; .cfi_endproc
  .endm

  function plain_frame
  sub $40, %rsp; .cfi_adjust_cfa_offset 40
  call *%rdi; add $40, %rsp; ret; .cfi_endproc

  # Equal values lie on both sides of the saved rbp.
  function frame_that_saves_rbp
  push %rbp; .cfi_adjust_cfa_offset 8
  save %rbp
  push %rbp; .cfi_adjust_cfa_offset 8
  mov $7, %ebp; call *%rdi; pop %rbp; pop %rbp; pop %rbp; ret; .cfi_endproc

  function frame_by_rbp
  save %rbp; mov %rsp, %rbp; .cfi_def_cfa_register %rbp
  sub $64, %rsp; call *%rdi; leave; ret; .cfi_endproc

  function bare_frame_by_rbp
  save %rbp; mov %rsp, %rbp; .cfi_def_cfa_register %rbp
  call *%rdi; pop %rbp; ret; .cfi_endproc

  # As GCC makes it: the frame's top is saved at rbp - 8, and the caller's rbp at rbp.
  function realigned_frame
  lea 8(%rsp), %r10; and $-64, %rsp; push -8(%r10); push %rbp; mov %rsp, %rbp; push %r10; push %r10
  .cfi_escape 0x0f, 3, 0x76, 0x78, 0x06, 0x10, 6, 2, 0x76, 0
  call *%rdi; pop %r10; leave; lea -8(%r10), %rsp; ret; .cfi_endproc

  function frame_that_switches_stacks
  save %rbx; mov %rsp, %rbx; lea -256(%rsp), %rax; mov %rax, %rsp
  call *%rdi; mov %rbx, %rsp; pop %rbx; ret; .cfi_endproc

  function frame_by_rbx
  save %rbx; mov %rsp, %rbx; .cfi_def_cfa_register %rbx
  sub $64, %rsp; call *%rdi; mov %rbx, %rsp; pop %rbx; ret; .cfi_endproc

  # The top of the frame is said to be at the address that r10 points to.
  function frame_by_expression
  sub $8, %rsp; .cfi_escape 0x0f, 3, 0x7a, 0, 0x06
  call *%rdi; add $8, %rsp; ret; .cfi_endproc

  .globl frame_without_entry, plain_frame_without_entry, sized_frame_without_entry
  frame_without_entry: sub $8, %rsp; call *%rdi; add $8, %rsp; pop %rax; jmp *%rax
  plain_frame_without_entry:
    push %rbp; sub $48, %rsp; call *%rdi; add $48, %rsp; pop %rbp; jmp 1f
    1: push %rbp; pop %rbp; ret
  sized_frame_without_entry:
    push %rbp; mov %rsp, %rbp; and $-64, %rsp; call *%rdi; leave; ret

  frame_with_returns 8
  frame_with_returns 200
  .popsection
)");

namespace cling::site {
namespace {

TEST(FrameRule, GivesTheSizeOfAFixedFrame) {
  EXPECT_EQ(rule_of(plain_frame), FrameRule::fixed(48, 0));
  EXPECT_EQ(rule_of(frame_with_8_returns), FrameRule::fixed(16, 0));
  EXPECT_EQ(rule_of(frame_with_200_returns), FrameRule::fixed(16, 0));
}

TEST(FrameRule, GivesWhereTheFramePointerIsSaved) {
  EXPECT_EQ(rule_of(frame_that_saves_rbp), FrameRule::fixed(32, 24));
}

TEST(FrameRule, FollowsAFramePointer) {
  EXPECT_EQ(rule_of(frame_by_rbp), FrameRule::by_frame_pointer());
  EXPECT_EQ(rule_of(bare_frame_by_rbp), FrameRule::by_frame_pointer());
  EXPECT_EQ(rule_of(realigned_frame), FrameRule::realigned(8));
}

TEST(FrameRule, IsNoneForAFrameThatCannotBeSteppedSafely) {
  EXPECT_FALSE(rule_of(frame_by_rbx));
  EXPECT_FALSE(rule_of(frame_that_switches_stacks));
  EXPECT_FALSE(rule_of(frame_by_expression));
  EXPECT_FALSE(rule_of(frame_without_entry));
}

TEST(FrameRule, ComesFromTheCodeWhereThereAreNoTables) {
  EXPECT_EQ(rule_of(plain_frame_without_entry), FrameRule::fixed(64, 16));
  EXPECT_EQ(rule_of(sized_frame_without_entry), FrameRule::by_frame_pointer());
}

TEST(UnwindRow, CoversItsFunctionAndNoMore) {
  const auto function_at = [](uintptr_t address) {
    return find_unwind_row(address, 0).value_or(UnwindRow{}).function.begin;
  };
  const uintptr_t start = address_of(frame_by_expression);
  const uintptr_t end = address_of(frame_without_entry);
  EXPECT_EQ(function_at(start), start);
  EXPECT_EQ(function_at(end - 1), start);
  EXPECT_EQ(function_at(start - 1), address_of(frame_by_rbx));
  EXPECT_EQ(function_at(end), 0U);
  EXPECT_EQ(function_at(address_of(&start)), 0U);
}

[[gnu::noinline]] void through_frames_of_every_kind() {
  static volatile size_t size = 100;
  static void* volatile escape;
  escape = alloca(size);
  frame_by_rbp([] {
    realigned_frame([] {
      bare_frame_by_rbp(
          [] { frame_that_saves_rbp([] { frame_that_saves_rbp([] { plain_frame(act); }); }); });
    });
  });
  EXPECT_NE(escape, nullptr);
}

TEST(Stack, CaptureAgreesWithGccsUnwinder) {
  action = [](Frame frame) {
    const std::vector<uintptr_t> stack = captured(frame);
    const std::vector<uintptr_t> expected = true_stack(frame);
    ASSERT_GE(stack.size(), 10U);
    EXPECT_EQ(stack, expected);
    EXPECT_EQ(captured(frame, 3), std::vector(expected.begin(), expected.begin() + 3));
  };
  // The second time, the rules come from the cache.
  through_frames_of_every_kind();
  through_frames_of_every_kind();
}

}  // namespace
}  // namespace cling::site
