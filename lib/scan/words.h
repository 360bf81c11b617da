#pragma once

#include <cstdint>
#include <span>

#include "os/extent.h"

namespace cling::scan {

// Memory that may hold pointers.
using Words = std::span<const uintptr_t>;

// The aligned words that lie within `extent`.
inline Words words_of(Extent extent) {
  extent = extent.inner(sizeof(uintptr_t));
  return {pointer_to<const uintptr_t>(extent.begin), extent.size() / sizeof(uintptr_t)};
}

}  // namespace cling::scan
