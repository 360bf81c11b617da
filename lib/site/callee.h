// Where the call or jump that ends at `end` goes.
#pragma once

#include <cstdint>
#include <optional>

#include "site/code_reader.h"
#include "site/effect.h"

namespace cling::site {

// To `address`, or through the pointer there.
struct Target {
  Effect::Way way;
  uintptr_t address;
};

// Past any stub of the linker's. Each processor defines it.
Target target_of_transfer(CodeReader& code, const Effect& transfer, uintptr_t end);

// The readable pointer through which it goes, itself or by a stub of the procedure linkage table.
std::optional<uintptr_t> slot_of_transfer(CodeReader& code, const Effect& transfer, uintptr_t end);

// Where it goes in the end. Nothing if a register says that.
std::optional<uintptr_t> destination_of_transfer(CodeReader& code, const Effect& transfer,
                                                 uintptr_t end);

}  // namespace cling::site
