// What the unwind tables say of one instruction, for the registers that a step needs.
//
// libunwind can only take a step, and loads from the stack unchecked to do so. This reads the same
// tables and no stack. A test holds it to libunwind's answers.
#pragma once

#include <cstdint>
#include <optional>

#include "os/extent.h"

namespace cling::site {

struct UnwindRow {
  // Where a value is. Registers have DWARF's numbers.
  struct Where {
    enum class Kind : uint8_t {
      kUnchanged,     // In its own register.
      kSum,           // It is `base` plus `offset`.
      kAtSum,         // In memory there.
      kAtTopOfFrame,  // In memory, `offset` from the top.
      kElsewhere,     // Lost, or in a place that these cannot name.
    };

    Kind kind = Kind::kUnchanged;
    uint8_t base = 0;
    int64_t offset = 0;

    bool operator==(const Where&) const = default;
  };

  // The caller's stack pointer, which DWARF calls the CFA.
  Where top;
  Where frame_pointer;
  Where return_address;
  Extent function;
};

// Nothing if no table covers the instruction, or if it is in a signal frame.
std::optional<UnwindRow> find_unwind_row(uintptr_t address, unsigned frame_pointer_register);

}  // namespace cling::site
