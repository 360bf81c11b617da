#pragma once

#include <cstdint>

#include "os/extent.h"
#include "site/code_reader.h"

namespace cling::site {

// If the call before `return_address` goes to outlined code that ends in a jump, that code up to
// the jump. Otherwise an extent that begins at zero.
Extent outlined_part_of_call(CodeReader& code, uintptr_t return_address);

}  // namespace cling::site
