// The option sample=N: one allocation in N, at random, gets private pages that its free revokes.
#pragma once

#include <cstdint>

#include "modes/mode.h"
#include "support/options.h"

namespace cling::sample {

// The allocation that takes this below one is sampled. The API counts those that it serves itself,
// and leaves that one to the layer.
extern constinit thread_local int64_t countdown;

// `name` is that of the mode inside.
Mode& start(Mode& inner, ModeName name);

}  // namespace cling::sample
