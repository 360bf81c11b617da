// The pool mode with recover_addresses: when addresses run out, a site loses those of its wholly
// free buckets that nothing points into.
#pragma once

#include "modes/mode.h"

namespace cling::recovery {

Mode& start();

}  // namespace cling::recovery
