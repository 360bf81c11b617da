// The refcount mode: compiled code reports its stores, and a freed object stays out of use until no
// pointer to it is left.
#pragma once

#include "modes/mode.h"
#include "os/signals.h"

namespace cling::refcount {

Mode& start();

// Reports an access to a freed object. In every other mode it does nothing.
void check(const Access& access);

}  // namespace cling::refcount
