// Finds which aliased object a damaged canary is the fault of. Neighbours share the canary between
// them, and a long overrun passes through many.
#pragma once

#include <cstdint>
#include <optional>

#include "guard/tracked.h"
#include "modes/detect/span.h"

namespace cling::detect {

struct Blame {
  guard::Tracked culprit;
  // The first damaged byte, as the culprit's alias shows it.
  uintptr_t address;
  // Another object, from which the same damage could have come.
  std::optional<report::Object> suspect;
};

// `damaged` is a byte of canary in the span's own mapping. This paints all of that run of damage
// again, so that it is found once. Needs the lock of the aliases.
std::optional<Blame> blame_and_mend(const Span& span, uintptr_t damaged);

}  // namespace cling::detect
