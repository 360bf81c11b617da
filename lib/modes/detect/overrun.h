// Tells a fault that a live object's overrun has caused from a use after free.
#pragma once

#include <optional>

#include "guard/tracker.h"
#include "modes/detect/aliases.h"

namespace cling::detect {

// The object that `access` has run out of, if any. `holder` is what `objects` has at its address.
std::optional<guard::Tracked> find_overrun(const guard::Tracker& objects, Aliases& aliases,
                                           const Access& access,
                                           const std::optional<guard::Tracked>& holder);

}  // namespace cling::detect
