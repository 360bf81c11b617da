// Frames on x86-64: see site/frame.h.
#pragma once

#include <cstdint>

#include "os/extent.h"

namespace cling {

struct Frame {
  static constexpr size_t kRecordSize = 2 * sizeof(uintptr_t);
  // Whether the record of a running function lies just below its caller's stack pointer.
  static constexpr bool kLiesAboveRecord = true;

  // The return address lies just below.
  uintptr_t stack_pointer;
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

#define CLING_CALLER() (::cling::Frame::above(__builtin_frame_address(0)))
#define CLING_CALLER_AGAIN() (::cling::Frame::reread(__builtin_frame_address(0)))

class FrameRule {
 public:
  static constexpr unsigned kBits = 40;
  static constexpr size_t kLargestFrame = size_t{1} << 30;
  static constexpr size_t kDeepestSave = 255;

  constexpr FrameRule() = default;
  // Ignores the bits from kBits up.
  constexpr explicit FrameRule(uint64_t bits) : bits_(bits) {}

  // The frame is `size` bytes, return address included. The caller's frame pointer is saved `save`
  // bytes below its top and within it, or is still in its register if that is 0.
  static constexpr FrameRule fixed(size_t size, size_t save) {
    return FrameRule(size | save << kSaveShift);
  }
  // The frame pointer addresses a saved frame pointer and a return address.
  static constexpr FrameRule by_frame_pointer() {
    return FrameRule(kByFramePointer | kRecordSize << kSaveShift);
  }
  // The same, in a frame that was moved to align it. Its old top is saved `save` bytes lower.
  static constexpr FrameRule realigned(size_t save) {
    return FrameRule(kRealigned | save << kSaveShift);
  }

  constexpr uint64_t bits() const { return bits_; }
  constexpr explicit operator bool() const { return bits_ != 0; }
  constexpr bool is_fixed() const { return size() > 0 && size() != kRealigned; }
  constexpr bool is_by_frame_pointer() const { return size() < 0; }
  // For a fixed rule, as fixed() got them.
  constexpr int32_t size() const { return static_cast<int32_t>(bits_); }
  constexpr uint8_t save() const { return static_cast<uint8_t>(bits_ >> kSaveShift); }
  // How far below the top the return address is.
  static constexpr int32_t depth() { return kWord; }
  constexpr bool operator==(const FrameRule&) const = default;

  // False, with the frame as it was, if `can_read` refuses the address of a word.
  template <class CanRead>
  bool step(Frame& frame, CanRead can_read) const {
    const auto load = [&](uintptr_t address, uintptr_t& word) {
      if (address % kWord != 0 || !can_read(address)) return false;
      word = *pointer_to<const uintptr_t>(address);
      return true;
    };
    Frame caller = frame;
    if (!is_fixed()) {
      caller.stack_pointer = frame.frame_pointer + kRecordSize;
      if (!load(frame.frame_pointer, caller.frame_pointer)) return false;
      if (size() == kRealigned && !load(frame.frame_pointer - save(), caller.stack_pointer))
        return false;
    } else {
      caller.stack_pointer += static_cast<uintptr_t>(size());
      if (save() != 0 && !load(caller.stack_pointer - save(), caller.frame_pointer)) return false;
    }
    if (uintptr_t address = 0; !load(caller.stack_pointer - kWord, address)) return false;
    frame = caller;
    return true;
  }

 private:
  static constexpr uint64_t kByFramePointer = uint64_t{1} << 31;
  static constexpr int32_t kRealigned = INT32_MAX;
  static constexpr unsigned kSaveShift = 32;
  static constexpr size_t kWord = sizeof(uintptr_t);
  static constexpr size_t kRecordSize = Frame::kRecordSize;

  uint64_t bits_ = 0;
};

}  // namespace cling
