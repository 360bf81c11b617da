// mode=hardened: the defences of FreeGuard on top of site pools. docs/hardened.md describes them.
#pragma once

#include "modes/mode.h"

namespace cling::hardened {

// It applies zero_on_free itself: a layer could not keep a canary right after a growing object.
Mode& start();

}  // namespace cling::hardened
