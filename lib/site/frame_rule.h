// What each processor adds to frame_rule.cpp.
#pragma once

#include <cstdint>

#include "site/code_reader.h"
#include "site/frame.h"
#include "site/unwind_row.h"

namespace cling::site {

// In DWARF's numbers.
// NOLINTBEGIN(bugprone-dynamic-static-initializers)
extern const uint8_t kDwarfFramePointer;
extern const uint8_t kDwarfStackPointer;
// NOLINTEND(bugprone-dynamic-static-initializers)

// For the row of a call. None if no rule can say the same.
FrameRule rule_of_row(const UnwindRow& row);

// For a call in Go's code.
FrameRule rule_of_go_call(CodeReader& code, uintptr_t return_address);

// Whether the code shortly before the call may set the stack pointer, other than by a constant
// step.
bool loads_stack_pointer_before(CodeReader& code, uintptr_t return_address);

// The registers that a step needs. `link` is zero where a call pushes its return address.
struct Position {
  uintptr_t instruction;
  uintptr_t stack_pointer;
  uintptr_t frame_pointer;
  uintptr_t link;

  bool operator==(const Position&) const = default;
};

// Whether this is the code that a signal handler returns to.
bool returns_from_signal(CodeReader& code, uintptr_t address);
// What the signal interrupted, by the stack pointer in that code.
Position position_in_signal_frame(uintptr_t stack_pointer);

}  // namespace cling::site
