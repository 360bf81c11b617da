// Steps out of wrappers, in the form that the fast path takes them.
//
// Frames of fixed size lie at fixed distances, so a hop is measured from an anchor and not from the
// frame before. The anchor is the top of the allocation function's frame, or of the latest frame
// that the frame pointer addressed. Either has a saved frame pointer and a return address below it.
#pragma once

#include <cstdint>

#include "site/frame.h"
#include "site/stack_bounds.h"

namespace cling::site {

enum class Hop : int32_t {
  // From here up: how far the top of the next frame lies above the anchor.
  kAtAnchor = 0,
  // The fast path cannot go on from here.
  kNone = -1,
  // The chain is complete, whatever the size.
  kArrived = -2,
  // From here up: the frame pointer leads on, and is saved this much above the anchor's own.
  kByFramePointer = INT32_MIN,
};

// Turns the rules of a chain into hops, from the innermost frame outward.
class HopPlanner {
 public:
  Hop add(FrameRule rule) {
    if (is_lost_) return Hop::kNone;
    if (rule.is_by_frame_pointer()) {
      top_ = 0;
      return Hop(static_cast<int32_t>(Hop::kByFramePointer) + std::exchange(saved_, 0));
    }
    is_lost_ = !rule.is_fixed() || rule.size() > kFarthest - top_;
    if (is_lost_) return Hop::kNone;
    top_ += rule.size();
    if (rule.save() != 0) saved_ = top_ - rule.save() + static_cast<int32_t>(Frame::kRecordSize);
    return Hop(top_);
  }

 private:
  static constexpr int32_t kFarthest = 1 << 30;

  int32_t top_ = 0;
  int32_t saved_ = 0;
  bool is_lost_ = false;
};

// Takes hops on the live stack, and reads only what it can without a question to the kernel.
class Hopper {
 public:
  // For the caller of a function that is still running.
  [[gnu::always_inline]] explicit Hopper(uintptr_t stack_pointer)
      : anchor_(stack_pointer), room_(known_bytes_above(stack_pointer)) {}

  // Gives the next return address. False if there is no hop, or it would lead too far.
  [[gnu::always_inline]] bool take(Hop hop, uintptr_t& address) {
    const auto distance = static_cast<size_t>(static_cast<int64_t>(hop));
    if (distance <= room_) [[likely]] {
      address = Frame{anchor_ + distance, 0}.return_address();
      return true;
    }
    if (hop >= Hop::kArrived) [[likely]]
      return false;
    const uintptr_t saved = anchor_ + (distance & INT32_MAX) - Frame::kRecordSize;
    const size_t rise = *pointer_to<const uintptr_t>(saved) + Frame::kRecordSize - anchor_;
    if (rise > room_) [[unlikely]]
      return false;
    anchor_ += rise;
    room_ -= rise;
    address = Frame{anchor_, 0}.return_address();
    return true;
  }

 private:
  uintptr_t anchor_;
  size_t room_;
};

}  // namespace cling::site
