// The quarantine mode: a freed address is not used again while any pointer to it remains.
#pragma once

#include "modes/mode.h"

namespace cling::quarantine {

Mode& start();

}  // namespace cling::quarantine
