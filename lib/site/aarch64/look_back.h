// What the straight code before an instruction has put in a register. A64 builds constants and
// addresses over several instructions. A jump into their midst is not seen.
#pragma once

#include <cstdint>
#include <optional>

#include "os/extent.h"
#include "site/aarch64/decoder.h"

namespace cling::site {

// The last instruction in `window` that writes the register. Zero if there is none after the last
// branch or call.
uintptr_t find_writer(CodeReader& code, Extent window, RegisterSet one);

// What the register holds at the end of `window`, if that is a constant or a fixed address.
std::optional<uint64_t> constant_after(CodeReader& code, Extent window, RegisterSet one);

// So many instructions, up to `address`.
constexpr Extent window_before(uintptr_t address, size_t count) {
  return {address - count * Instruction::kSize, address};
}

}  // namespace cling::site
