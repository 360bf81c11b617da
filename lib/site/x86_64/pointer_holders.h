#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "site/x86_64/decoder.h"

namespace cling::site {

// The registers and stack slots that hold a new object's address, or an offset from it, at one
// point on one path through a function.
class PointerHolders {
 public:
  bool empty() const { return registers_ == 0 && slot_count_ == 0; }
  bool in(RegisterSet registers) const { return (registers_ & registers) != 0; }
  // Equal for two states that a search need not both follow.
  uint32_t summary() const { return registers_ | uint32_t{slot_count_} << 16; }

  // Follows an instruction that does not branch.
  void apply(Decoder& decoder);
  void apply_call(bool returns_first_argument);

 private:
  // From rbp, or from where rsp was at the return address.
  struct Slot {
    int32_t offset;
    bool from_frame_pointer;
    bool operator==(const Slot&) const = default;
  };

  std::optional<Slot> slot_of(const ZydisDecodedOperand& operand) const;
  bool holds(Slot slot) const;
  bool holds(const ZydisDecodedOperand& operand) const;
  void assign(Slot slot, bool is_pointer);
  void assign(const ZydisDecodedOperand& operand, bool is_pointer);
  void add(const ZydisDecodedOperand& target, const ZydisDecodedOperand& amount, int sign);

  RegisterSet registers_ = kRax;
  uint8_t slot_count_ = 0;
  int32_t stack_offset_ = 0;
  std::array<Slot, 4> slots_{};
};

}  // namespace cling::site
