#include "site/hops.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

namespace cling::site {
namespace {

constexpr size_t kWord = sizeof(uintptr_t);

// A stack of random words that counts as this thread's own, with room for a frame record below it.
class Hops : public testing::Test {
 protected:
  void SetUp() override {
    std::ranges::generate(words, choose);
    own_stack = {address_of(&words[2]), address_of(&words.back())};
    Frame caller = first_frame();
    words[0] = caller.frame_pointer;
  }
  void TearDown() override { own_stack = real_stack; }

  Frame first_frame() const { return {own_stack.begin, own_stack.begin + 8 * kWord}; }
  size_t words_up_to(size_t count) { return (1 + choose() % count) * kWord; }

  // Lays out the frame above this one, so that its frame pointer leads a little further up.
  FrameRule add_frame(Frame frame) {
    const auto save_link = [&](uintptr_t slot, uintptr_t top) {
      *pointer_to<uintptr_t>(slot) = top + words_up_to(40);
    };
    if (frame.frame_pointer >= frame.stack_pointer && choose() % 3 == 0) {
      save_link(frame.frame_pointer, frame.frame_pointer + Frame::kRecordSize);
      return FrameRule::by_frame_pointer();
    }
    const size_t size = kWord + words_up_to(8);
    if (choose() % 2 == 0) return FrameRule::fixed(size, 0);
    const size_t save = kWord + words_up_to(size / kWord - 1);
    save_link(frame.stack_pointer + size - save, frame.stack_pointer + size);
    return FrameRule::fixed(size, save);
  }

  std::mt19937_64 choose{1};
  std::vector<uintptr_t> words = std::vector<uintptr_t>(4096);
  const Extent real_stack = own_stack;
};

TEST_F(Hops, FindTheSameReturnAddressesAsSteps) {
  for (int chain = 0; chain < 2000; ++chain) {
    Frame frame = first_frame();
    HopPlanner planner;
    Hopper hopper(frame);
    for (int depth = 0; depth < 32; ++depth) {
      const FrameRule rule = add_frame(frame);
      ASSERT_TRUE(rule.step(frame, [](uintptr_t address) { return own_stack.contains(address); }));
      uintptr_t address = 0;
      ASSERT_TRUE(hopper.take(planner.add(rule), address));
      ASSERT_EQ(address, frame.return_address()) << "chain " << chain << ", depth " << depth;
    }
  }
}

TEST_F(Hops, StayWithinTheKnownStack) {
  uintptr_t address = 0;
  const auto can_take = [&](FrameRule rule) {
    return Hopper(Frame::above(words.data())).take(HopPlanner().add(rule), address);
  };
  EXPECT_TRUE(can_take(FrameRule::fixed(own_stack.size(), 0)));
  EXPECT_FALSE(can_take(FrameRule::fixed(own_stack.size() + kWord, 0)));
  for (const uintptr_t link : {uintptr_t{0}, own_stack.begin - 3 * kWord, own_stack.end - kWord}) {
    words[0] = link;
    EXPECT_FALSE(can_take(FrameRule::by_frame_pointer()));
  }
}

TEST_F(Hops, EndAtARealignedOrHugeFrame) {
  const FrameRule huge = FrameRule::fixed(FrameRule::kLargestFrame, 0);
  for (const FrameRule rule : {FrameRule::realigned(kWord), huge}) {
    HopPlanner planner;
    planner.add(FrameRule::fixed(4 * kWord, 0));
    EXPECT_EQ(planner.add(rule), Hop::kNone);
    EXPECT_EQ(planner.add(FrameRule::by_frame_pointer()), Hop::kNone);
  }
}

}  // namespace
}  // namespace cling::site
