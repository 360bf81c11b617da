#pragma once

#include <array>
#include <cstdint>

#include "site/x86_64/effect.h"

namespace cling::site {

// The registers and stack slots that hold a new object's address, or an offset from it, at one
// point on one path through a function.
class PointerHolders {
 public:
  bool empty() const { return registers_ == 0 && slot_count_ == 0; }
  bool in(RegisterSet registers) const { return (registers_ & registers) != 0; }
  bool holds(Place place) const;
  // Equal for two states that a search need not both follow.
  uint32_t summary() const { return registers_ | uint32_t{slot_count_} << 16; }

  // Follows an instruction that does not branch.
  void apply(const Effect& effect);
  void apply_call(bool returns_first_argument);

 private:
  // Measures a slot at rsp from where rsp was at the return address.
  Place settled(Place slot) const;
  void assign(Place place, bool is_pointer);

  RegisterSet registers_ = kRax;
  uint8_t slot_count_ = 0;
  // Unsigned, so that it wraps on code that makes no sense.
  uint32_t stack_offset_ = 0;
  std::array<Place, 4> slots_{};
};

}  // namespace cling::site
