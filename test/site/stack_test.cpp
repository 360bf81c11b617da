// The stacks that are captured with frame rules, and the stack that learning takes.

#include <gtest/gtest.h>

#include <csignal>
#include <thread>

#include "frames.h"
#include "os/pages.h"
#include "os/threads.h"
#include "samples.h"

namespace cling::site {
namespace {

[[gnu::noinline]] size_t stack_taken_by(Caller* caller) {
  constexpr uint8_t kUntouched = 0xa5;
  static std::array<uint8_t, 256 * kKiB> stack;
  static Caller* entry;
  stack.fill(kUntouched);
  entry = caller;
  ucontext_t back{};
  ucontext_t coroutine{};
  getcontext(&coroutine);
  coroutine.uc_stack = {.ss_sp = stack.data(), .ss_flags = 0, .ss_size = stack.size()};
  coroutine.uc_link = &back;
  makecontext(&coroutine, [] { entry(act); }, 0);
  swapcontext(&back, &coroutine);
  return stack.end() - std::ranges::find_if(stack, [](auto byte) { return byte != kUntouched; });
}

TEST(FrameRule, TakesLittleStackWhateverTheFunction) {
  action = [](Frame frame) {
    CodeReader code;
    learn_frame_rule(code, frame.return_address());
    trace_arguments(code, frame.return_address());
    may_return_pointer(code, frame.return_address());
  };
  // This program binds its symbols lazily, which takes stack the first time.
  plain_frame(act);
  EXPECT_LE(stack_taken_by(plain_frame), kStackForLearning - kKiB);
  EXPECT_LE(stack_taken_by(frame_with_200_returns), kStackForLearning);
}

TEST(Stack, ALaterThreadsBoundsAreLibcs) {
  std::thread([] {
    pthread_attr_t attributes;
    void* bottom = nullptr;
    size_t size = 0;
    ASSERT_EQ(pthread_getattr_np(pthread_self(), &attributes), 0);
    pthread_attr_getstack(&attributes, &bottom, &size);
    pthread_attr_destroy(&attributes);
    const Extent stack = os::stack_of_later_thread();
    EXPECT_TRUE(stack.contains(address_of(&size)));
    EXPECT_EQ(stack.begin + std::max(os::page_size(), kSmallestGuard), address_of(bottom));
    EXPECT_LE(stack.end, address_of(bottom) + size);
  }).join();
}

TEST(Stack, CaptureEndsAtCodeWithoutARule) {
  size_t depth = 0;
  action = [&](Frame frame) { depth = captured(frame).size(); };
  frame_without_entry([] { plain_frame(act); });
  EXPECT_EQ(depth, 3U);
}

TEST(Stack, FullUnwindingGoesOnPastCodeWithoutTables) {
  static std::array<uintptr_t, 64> buffer;
  static size_t depth;
  action = [](Frame) { depth = unwind_stack(buffer).size(); };
  plain_frame([] { plain_frame([] { plain_frame(act); }); });
  const size_t with_tables = depth;
  plain_frame([] { plain_frame_without_entry([] { sized_frame_without_entry(act); }); });
  EXPECT_EQ(depth, with_tables);
}

TEST(Stack, FullUnwindingCrossesASignalFrame) {
  static std::array<uintptr_t, 64> buffer;
  static std::span<uintptr_t> stack;
  static uintptr_t outer;
  const auto previous = signal(SIGUSR1, [](int) { stack = unwind_stack(buffer, outer); });
  action = [](Frame frame) {
    outer = frame.return_address();
    raise(SIGUSR1);
  };
  plain_frame(act);
  signal(SIGUSR1, previous);
  ASSERT_GE(stack.size(), 2U);
  EXPECT_EQ(stack.front(), outer);
}

}  // namespace
}  // namespace cling::site
