// Steps out of wrappers, in the form that the fast path takes them.
//
// Frames of fixed size lie at fixed distances, so a hop is measured from an anchor and not from the
// frame before. The anchor is the top of the allocation function's frame, or of the latest frame
// record that the frame pointer addressed.
#pragma once

#include <cstdint>

#include "site/frame.h"
#include "site/stack_bounds.h"

namespace cling::site {

enum class Hop : int32_t {
  // From here up: how far above the anchor the next return address ends.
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
      top_ = rule.depth() - kWord;
      return Hop(static_cast<int32_t>(Hop::kByFramePointer) + std::exchange(saved_, 0));
    }
    is_lost_ = !rule.is_fixed() || rule.size() > kFarthest - top_;
    if (is_lost_) return Hop::kNone;
    top_ += rule.size();
    if (rule.save() != 0) saved_ = top_ - rule.save() + static_cast<int32_t>(Frame::kRecordSize);
    return Hop(top_ - rule.depth() + kWord);
  }

 private:
  static constexpr int32_t kWord = sizeof(uintptr_t);
  static constexpr int32_t kFarthest = 1 << 30;

  int32_t top_ = 0;
  int32_t saved_ = 0;
  bool is_lost_ = false;
};

// Takes hops on the live stack, and reads only what it can without a question to the kernel.
class Hopper {
 public:
  // For the caller of a function that is still running.
  [[gnu::always_inline]] explicit Hopper(Frame caller)
      : anchor_(caller.stack_pointer),
        frame_pointer_(caller.frame_pointer),
        room_(known_bytes_above(anchor_)) {}

  // Gives the next return address. False if there is no hop, or it would lead too far.
  [[gnu::always_inline]] bool take(Hop hop, uintptr_t& address) {
    const auto distance = static_cast<size_t>(static_cast<int64_t>(hop));
    if (distance <= room_) [[likely]] {
      address = frame_at(distance).return_address();
      return true;
    }
    if (hop >= Hop::kArrived) [[likely]]
      return false;
    const size_t saved = distance & INT32_MAX;
    if (Frame::kLiesAboveRecord || saved != 0) frame_pointer_ = frame_at(saved).frame_pointer;
    const size_t rise = frame_pointer_ + Frame::kRecordSize - anchor_;
    if (rise > room_) [[unlikely]]
      return false;
    anchor_ += rise;
    room_ -= rise;
    frame_pointer_ = frame_at(0).frame_pointer;
    address = frame_at(0).return_address();
    return true;
  }

 private:
  [[gnu::always_inline]] Frame frame_at(size_t distance) const {
    return Frame::above(pointer_to(anchor_ + distance - Frame::kRecordSize));
  }

  uintptr_t anchor_;
  // As it is at the anchor.
  uintptr_t frame_pointer_;
  size_t room_;
};

}  // namespace cling::site
