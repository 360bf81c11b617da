#pragma once

#include "modes/mode.h"
#include "support/options.h"

namespace cling {

// Starts the named mode, inside the layers that the options ask for. Call it once. It runs within
// the first allocation, so nothing here may call malloc.
Mode& start_mode(ModeName name);

}  // namespace cling
