// A stack frame in the middle of a call, and how to get from it to its caller's.
#pragma once

#include <cstdint>

#include "os/extent.h"

namespace cling {

struct Frame {
  // The stack pointer once the call has returned. The return address lies just below.
  uintptr_t stack_pointer;
  // Whatever the frame pointer register holds during the call.
  uintptr_t frame_pointer;

  uintptr_t return_address() const { return pointer_to<const uintptr_t>(stack_pointer)[-1]; }

  static Frame above(const void* frame_record) {
    const auto* record = static_cast<const uintptr_t*>(frame_record);
    return {address_of(record + 2), record[0]};
  }

  // The same, for a slow path. The compiler must load it again, so it keeps no register for it.
  static Frame reread(const void* frame_record) {
    asm volatile("" : "+r"(frame_record));
    return above(frame_record);
  }
};

// The frame that called this function. It stays valid until that call returns, tail calls included.
#define CLING_CALLER() (::cling::Frame::above(__builtin_frame_address(0)))
#define CLING_CALLER_AGAIN() (::cling::Frame::reread(__builtin_frame_address(0)))

// How to step out of the frames that have one return address. Zero means that there is no way.
class FrameRule {
 public:
  static constexpr unsigned kBits = 40;
  static constexpr size_t kLargestFrame = (size_t{1} << 31) - 1;
  static constexpr size_t kDeepestSave = 255;

  constexpr FrameRule() = default;
  constexpr explicit FrameRule(uint64_t bits) : bits_(bits) {}

  // The frame is `size` bytes, return address included. The caller's frame pointer is saved `save`
  // bytes below its top, or is still in its register if that is 0.
  static constexpr FrameRule fixed(size_t size, size_t save) {
    return FrameRule(size | save << kSaveShift);
  }
  // The frame pointer addresses a saved frame pointer and a return address.
  static constexpr FrameRule by_frame_pointer() { return FrameRule(kByFramePointer); }

  constexpr uint64_t bits() const { return bits_; }
  constexpr explicit operator bool() const { return bits_ != 0; }
  constexpr bool operator==(const FrameRule&) const = default;

  // Reads the stack and never writes it.
  [[gnu::always_inline]] Frame step(Frame frame) const {
    const auto size = static_cast<int32_t>(bits_);
    if (size < 0) return Frame::above(pointer_to(frame.frame_pointer));
    frame.stack_pointer += static_cast<uintptr_t>(size);
    const auto save = static_cast<uint8_t>(bits_ >> kSaveShift);
    if (save != 0) frame.frame_pointer = *pointer_to<const uintptr_t>(frame.stack_pointer - save);
    return frame;
  }

 private:
  static constexpr uint64_t kByFramePointer = uint64_t{1} << 31;
  static constexpr unsigned kSaveShift = 32;

  uint64_t bits_ = 0;
};

}  // namespace cling
