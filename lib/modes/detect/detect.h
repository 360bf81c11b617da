// The detect mode: each object has virtual pages of its own, and its free revokes them.
#pragma once

#include "modes/mode.h"

namespace cling::detect {

Mode& start();

}  // namespace cling::detect
