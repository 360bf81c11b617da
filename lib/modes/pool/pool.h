// The default mode: the pool heap, with one-time addresses for calls that have not proved busy.
#pragma once

#include "modes/mode.h"

namespace cling::pool {

Mode& start();

}  // namespace cling::pool
