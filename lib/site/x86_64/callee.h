#pragma once

#include <cstdint>
#include <optional>

#include "site/x86_64/effect.h"

namespace cling::site {

// The readable pointer through which the call or jump that ends at `end` goes, itself or by a stub
// of the procedure linkage table.
std::optional<uintptr_t> slot_of_transfer(CodeReader& code, Effect transfer, uintptr_t end);

// Where it goes in the end. Nothing if a register says that.
std::optional<uintptr_t> destination_of_transfer(CodeReader& code, const Effect& transfer,
                                                 uintptr_t end);

}  // namespace cling::site
