// The option sample=N: one allocation in N, at random, gets private pages that its free revokes.
#pragma once

#include "modes/mode.h"
#include "support/options.h"

namespace cling::sample {

// `name` is that of the mode inside.
Mode& start(Mode& inner, ModeName name);

}  // namespace cling::sample
