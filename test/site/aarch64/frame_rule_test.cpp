// Frame rules, the stacks that are captured with them, and the hops that stand for them.

#include <alloca.h>
#include <gtest/gtest.h>

#include "../frames.h"
#include "site/hops.h"

// Each calls its argument from a frame of one shape.
extern "C" {
Caller record_at_bottom, record_near_top, frame_without_record, signed_with_b_key,
    frame_that_switches_stacks, frame_by_x19, frame_with_vectors, record_apart;
}
asm(R"(
  .pushsection .text
  .balign 4
  .macro function name
    .globl \name
    \name: .cfi_startproc
  .endm
  .macro push_record size
    stp x29, x30, [sp, #-\size]!; .cfi_def_cfa_offset \size
    .cfi_offset x29, -\size; .cfi_offset x30, 8 - \size
  .endm

  function plain_frame
  push_record 16
  blr x0; ldp x29, x30, [sp], #16; ret; .cfi_endproc

  // As GCC makes it, above the arguments on the stack. It signs, and spoils the frame pointer.
  function record_at_bottom
  hint #25; .cfi_negate_ra_state
  sub sp, sp, #2, lsl #12; .cfi_def_cfa_offset 8192
  stp x29, x30, [sp, #32]; .cfi_offset x29, -8160; .cfi_offset x30, -8152
  mov x29, #7; blr x0; ldp x29, x30, [sp, #32]; add sp, sp, #2, lsl #12; hint #29; ret
  .cfi_endproc

  // As Clang makes it, and realigned.
  function record_near_top
  hint #25; .cfi_negate_ra_state
  push_record 48
  mov x29, sp; .cfi_def_cfa x29, 48
  sub x9, sp, #128; and sp, x9, #-64
  blr x0; mov sp, x29; ldp x29, x30, [sp], #48; hint #29; ret; .cfi_endproc

  function frame_without_record
  stp x19, x30, [sp, #-32]!; .cfi_def_cfa_offset 32; .cfi_offset x19, -32; .cfi_offset x30, -24
  blr x0; ldp x19, x30, [sp], #32; ret; .cfi_endproc

  function signed_with_b_key
  .cfi_b_key_frame; hint #27; .cfi_negate_ra_state
  push_record 16
  blr x0; ldp x29, x30, [sp], #16; hint #31; ret; .cfi_endproc

  function frame_that_switches_stacks
  push_record 16
  mov x29, sp; sub x9, sp, #256; mov sp, x9
  blr x0; mov sp, x29; ldp x29, x30, [sp], #16; ret; .cfi_endproc

  function frame_by_x19
  stp x19, x30, [sp, #-16]!; .cfi_offset x19, -16; .cfi_offset x30, -8
  mov x19, sp; .cfi_def_cfa x19, 16
  blr x0; ldp x19, x30, [sp], #16; ret; .cfi_endproc

  // Its top is said to be sp + 16 + 8 * VG.
  function frame_with_vectors
  push_record 16
  .cfi_escape 0x0f, 12, 0x8f, 0, 0x11, 16, 0x22, 0x11, 8, 0x92, 46, 0, 0x1e, 0x22
  blr x0; ldp x29, x30, [sp], #16; ret; .cfi_endproc

  function record_apart
  stp x30, x29, [sp, #-16]!; .cfi_def_cfa_offset 16; .cfi_offset x30, -16; .cfi_offset x29, -8
  blr x0; ldp x30, x29, [sp], #16; ret; .cfi_endproc

  .globl frame_without_entry, plain_frame_without_entry, sized_frame_without_entry
  frame_without_entry: str x30, [sp, #-16]!; blr x0; ldr x9, [sp], #16; br x9

  plain_frame_without_entry:
  stp x29, x30, [sp, #-48]!; blr x0; ldp x29, x30, [sp], #48; ret

  sized_frame_without_entry:
  stp x29, x30, [sp, #-32]!; mov x29, sp; sub sp, sp, #64
  blr x0; mov sp, x29; ldp x29, x30, [sp], #32; ret

  function frame_with_200_returns
  push_record 16
  .rept 200; .cfi_remember_state; nop; .cfi_restore_state; nop; .endr
  blr x0; ldp x29, x30, [sp], #16; ret; .cfi_endproc
  .popsection
)");

namespace cling::site {
namespace {

TEST(FrameRule, GivesTheSizeOfAFixedFrameAndWhereItsReturnAddressIs) {
  EXPECT_EQ(rule_of(plain_frame), FrameRule::fixed(16, 8, true));
  EXPECT_EQ(rule_of(record_at_bottom), FrameRule::fixed(8192, 8152, true));
  EXPECT_EQ(rule_of(frame_without_record), FrameRule::fixed(32, 24, false));
  EXPECT_EQ(rule_of(signed_with_b_key), FrameRule::fixed(16, 8, true));
}

TEST(FrameRule, FollowsAFramePointer) {
  EXPECT_EQ(rule_of(record_near_top), FrameRule::by_frame_pointer(48));
}

TEST(FrameRule, IsNoneForAFrameThatCannotBeSteppedSafely) {
  for (Caller* caller : {frame_that_switches_stacks, frame_by_x19, frame_with_vectors, record_apart,
                         frame_without_entry})
    EXPECT_FALSE(rule_of(caller));
}

TEST(FrameRule, ComesFromTheCodeWhereThereAreNoTables) {
  EXPECT_EQ(rule_of(plain_frame_without_entry), FrameRule::fixed(48, 40, true));
  EXPECT_EQ(rule_of(sized_frame_without_entry), FrameRule::by_frame_pointer(32));
}

TEST(FrameRule, LeadsFromACgoCallToTheGoroutinesStack) {
  std::array<uintptr_t, 8> goroutine_stack{0, 0, 0, 0x1110, 0x2220};
  const std::array<uintptr_t, 2> goroutine{0, address_of(goroutine_stack.data() + 8)};
  const std::array<uintptr_t, 2> system_stack{address_of(&goroutine), 4 * sizeof(uintptr_t)};
  Frame frame{address_of(&system_stack), 0, 0};
  ASSERT_TRUE(FrameRule::into_goroutine().step(frame, [](uintptr_t) { return true; }));
  EXPECT_EQ(frame.frame_pointer, 0x1110U);
  EXPECT_EQ(frame.return_address(), 0x2220U);
}

// Calls act() through these, the last one outermost.
std::vector<Caller*> callers;
void descend() {
  if (callers.empty()) return act();
  Caller* const caller = callers.back();
  callers.pop_back();
  caller(callers.empty() ? act : descend);
}

[[gnu::noinline]] void compiled_with_alloca(Callee* callee) {
  static volatile size_t size = 100;
  alignas(128) volatile char aligned[128];
  aligned[0] = 0;
  *static_cast<volatile char*>(alloca(size)) = 0;
  callee();
  EXPECT_EQ(aligned[0], 0);
}

// For every three kinds of frame, in every order.
void act_behind_all_frames() {
  const std::array<Caller*, 5> kinds{record_at_bottom, record_near_top, frame_without_record,
                                     signed_with_b_key, compiled_with_alloca};
  for (size_t choice = 0; choice < 125; ++choice) {
    callers = {kinds[choice % 5], kinds[choice / 5 % 5], kinds[choice / 25]};
    descend();
  }
}

TEST(Stack, CaptureAgreesWithGccsUnwinder) {
  action = [](Frame frame) {
    const std::vector<uintptr_t> stack = captured(frame);
    ASSERT_GE(stack.size(), 10U);
    ASSERT_EQ(stack, true_stack(frame));
  };
  act_behind_all_frames();
}

TEST(Hops, FindTheSameReturnAddressesAsSteps) {
  action = [](Frame frame) {
    extend_own_stack(frame.stack_pointer);
    const std::vector<uintptr_t> stack = captured(frame, 9);
    ASSERT_EQ(stack.size(), 9U);
    CodeReader code;
    HopPlanner planner;
    Hopper hopper(frame);
    uintptr_t address = frame.return_address();
    for (const uintptr_t expected : std::span(stack).subspan(1)) {
      ASSERT_TRUE(hopper.take(planner.add(learn_frame_rule(code, address)), address));
      ASSERT_EQ(address, expected);
    }
  };
  note_first_thread();
  act_behind_all_frames();
}

TEST(Hops, StayWithinTheKnownStack) {
  std::array<uintptr_t, 16> words{};
  const Extent real_stack = own_stack;
  own_stack = {address_of(&words[4]), address_of(&words[12])};
  const auto can_take = [](FrameRule rule, uintptr_t frame_pointer = 0) {
    uintptr_t address = 0;
    return Hopper({own_stack.begin, frame_pointer, 0}).take(HopPlanner().add(rule), address);
  };
  EXPECT_TRUE(can_take(FrameRule::fixed(1024, 1024 - 56, true)));
  EXPECT_FALSE(can_take(FrameRule::fixed(1024, 1024 - 64, true)));
  EXPECT_TRUE(can_take(FrameRule::by_frame_pointer(), own_stack.end - 16));
  for (const uintptr_t link : {uintptr_t{0}, own_stack.begin - 24, own_stack.end - 8})
    EXPECT_FALSE(can_take(FrameRule::by_frame_pointer(), link));
  EXPECT_FALSE(can_take(FrameRule::into_goroutine()));
  own_stack = real_stack;
}

}  // namespace
}  // namespace cling::site
