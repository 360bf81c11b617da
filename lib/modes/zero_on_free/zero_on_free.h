#pragma once

#include "modes/mode.h"

namespace cling {

// Wraps `inner` so that objects are wiped when they are freed, and checked when their memory is
// handed out again. Call it once, before `inner` has allocated.
Mode& start_zero_on_free(Mode& inner);

}  // namespace cling
