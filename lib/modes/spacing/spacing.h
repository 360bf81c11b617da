// The layer that leaks=1 adds to the default mode, whose objects otherwise touch. A pointer to the
// end of one, as a vector and a stream keep, would pass for a pointer to the next.
#pragma once

#include "modes/mode.h"

namespace cling {

Mode& start_spacing(Mode& inner);

}  // namespace cling
