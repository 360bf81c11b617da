// NEON compares only two words at once, so Filter::search does all in its own loop.
#pragma once

#include "scan/filter.h"

namespace cling::scan {

inline Words search_with(os::Vectors /*vectors*/, Filter::View /*filter*/, Words words,
                         Callback<void(uintptr_t)> /*found*/) {
  return words;
}

}  // namespace cling::scan
