// Frames on aarch64: see site/frame.h. A call leaves its return address in x30, and the callee
// saves that where it likes, perhaps signed: GCC at the bottom of a frame, and Clang near the top.
#pragma once

#include <cstdint>

#include "os/extent.h"
#include "os/processor.h"

namespace cling {

struct Frame {
  static constexpr size_t kRecordSize = 2 * sizeof(uintptr_t);
  // Whether the record of a running function lies just below its caller's stack pointer.
  static constexpr bool kLiesAboveRecord = false;

  uintptr_t stack_pointer;
  uintptr_t frame_pointer;
  uintptr_t link;

  uintptr_t return_address() const { return link; }

  // As if the record were at the top of its frame.
  [[gnu::always_inline]] static Frame above(const void* frame_record) {
    const auto* record = static_cast<const uintptr_t*>(frame_record);
    return {address_of(record + 2), record[0], os::address_in(record[1])};
  }
};

// Clang takes the frame record for the CFA.
#ifdef __clang__
#define CLING_STACK_POINTER_AT_ENTRY() __builtin_sponentry()
#else
#define CLING_STACK_POINTER_AT_ENTRY() __builtin_dwarf_cfa()
#endif

// Both compilers strip the return address.
#define CLING_CALLER()                                                        \
  (::cling::Frame{::cling::address_of(CLING_STACK_POINTER_AT_ENTRY()),        \
                  *static_cast<const uintptr_t*>(__builtin_frame_address(0)), \
                  ::cling::address_of(__builtin_return_address(0))})
#define CLING_CALLER_AGAIN() CLING_CALLER()

class FrameRule {
 public:
  static constexpr unsigned kBits = 48;
  static constexpr size_t kLargestFrame = size_t{1} << 24;

  constexpr FrameRule() = default;
  // Ignores the bits from kBits up.
  constexpr explicit FrameRule(uint64_t bits) : bits_(bits) {}

  // The frame is `size` bytes, and has the return address `depth` bytes below its top. The caller's
  // frame pointer is saved just below that, or is still in its register.
  static constexpr FrameRule fixed(size_t size, size_t depth, bool has_record) {
    return {has_record ? Kind::kFixedWithRecord : Kind::kFixed, size, depth};
  }
  // The frame pointer addresses a record, `size` bytes below the top.
  static constexpr FrameRule by_frame_pointer(size_t size = kRecordSize) {
    return {Kind::kByFramePointer, size, size - kWord};
  }
  // Go calls C on another stack, and leaves the frame pointer behind. At the stack pointer are the
  // goroutine, whose second word is the top of its stack, and how much of that is in use.
  static constexpr FrameRule into_goroutine() { return {Kind::kIntoGoroutine, kRecordSize, kWord}; }

  constexpr uint64_t bits() const { return bits_; }
  constexpr explicit operator bool() const { return bits_ != 0; }
  constexpr bool is_fixed() const { return *this && kind() <= Kind::kFixedWithRecord; }
  constexpr bool is_by_frame_pointer() const { return kind() == Kind::kByFramePointer; }
  constexpr int32_t size() const { return field(0); }
  // How far below the top the return address and the frame pointer are saved. Zero if that is not.
  constexpr int32_t depth() const { return field(kFieldBits); }
  constexpr int32_t save() const { return kind() == Kind::kFixed ? 0 : depth() + int32_t{kWord}; }
  constexpr bool operator==(const FrameRule&) const = default;

  // False, with the frame as it was, if `can_read` refuses the address of a word.
  template <class CanRead>
  bool step(Frame& frame, CanRead can_read) const {
    const auto load = [&](uintptr_t address, uintptr_t& word) {
      if (address % kWord != 0 || !can_read(address)) return false;
      word = *pointer_to<const uintptr_t>(address);
      return true;
    };
    uintptr_t base = is_by_frame_pointer() ? frame.frame_pointer : frame.stack_pointer;
    if (kind() == Kind::kIntoGoroutine) {
      uintptr_t goroutine = 0;
      uintptr_t used = 0;
      if (!load(base, goroutine) || !load(base + kWord, used) || !load(goroutine + kWord, base))
        return false;
      // Go's records start one word below the stack pointer.
      base -= used + kWord;
    }
    const uintptr_t top = base + static_cast<uintptr_t>(size());
    Frame caller{top, frame.frame_pointer, 0};
    if (save() != 0 && !load(top - save(), caller.frame_pointer)) return false;
    if (!load(top - depth(), caller.link) || !can_read(top - kWord)) return false;
    caller.link = os::address_in(caller.link);
    frame = caller;
    return true;
  }

 private:
  enum class Kind : uint8_t { kFixed, kFixedWithRecord, kByFramePointer, kIntoGoroutine };

  static constexpr size_t kWord = sizeof(uintptr_t);
  static constexpr size_t kRecordSize = Frame::kRecordSize;
  // The size and the depth are in words, and the kind is above them.
  static constexpr unsigned kFieldBits = 23;

  constexpr FrameRule(Kind kind, size_t size, size_t depth)
      : bits_((static_cast<uint64_t>(kind) << kFieldBits | depth / kWord) << kFieldBits |
              size / kWord) {}

  constexpr Kind kind() const { return static_cast<Kind>(bits_ >> 2 * kFieldBits & 3); }
  constexpr int32_t field(unsigned shift) const {
    return static_cast<int32_t>((bits_ >> shift) % (1U << kFieldBits) * kWord);
  }

  uint64_t bits_ = 0;
};

}  // namespace cling
