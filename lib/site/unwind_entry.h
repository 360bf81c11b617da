// Finds a function in the unwind tables.
#pragma once

#include <cstdint>

#include "os/extent.h"

namespace cling::site {

struct UnwindEntry {
  // Up to the next function that has an entry, so perhaps past this one's end.
  Extent function;
  // Its description (FDE). Null if there is none.
  const uint8_t* description = nullptr;
};

// The last entry that starts at or before `address`.
UnwindEntry find_unwind_entry(uintptr_t address);

}  // namespace cling::site
