// The layer behind stats= and profile=. It closes the fast path, so without those options nothing
// is counted and nothing is paid.
#pragma once

#include "modes/mode.h"
#include "support/callback.h"

namespace cling::counting {

// Call it once, on the outermost layer.
Mode& start(Mode& inner);

bool is_on();

// Keeps the one allocation that `call` makes for Cling itself out of the counts. Call it once.
void leave_out(Callback<void()> call);

}  // namespace cling::counting
