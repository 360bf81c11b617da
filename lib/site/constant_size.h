#pragma once

#include <cstddef>
#include <cstdint>

#include "site/code_reader.h"
#include "site/registers.h"
#include "support/callback.h"

namespace cling::site {

// The constant that the call passes in one of `arguments`, if `accept` takes it; otherwise 0. It is
// loaded shortly before the call, on the only way there that can be seen. `accept` never gets 0.
// Each processor defines it.
size_t find_constant(CodeReader& reader, uintptr_t return_address, RegisterSet arguments,
                     Callback<bool(size_t)> accept);

}  // namespace cling::site
