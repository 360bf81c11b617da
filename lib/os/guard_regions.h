// The two ways to make pages inaccessible and keep their addresses. guard/guard_pages.h picks one.
#pragma once

#include <cstdint>

#include "os/extent.h"

namespace cling::os {

enum class Sharing : uint8_t { kPrivate, kShared };

// Whether guard regions work on such memory (Linux 6.13; 6.15 if shared). It tries one each time.
bool probe_guard_regions(Sharing sharing);

// A guard region is a mark in the page tables, so it adds no mapping. Private pages lose their
// contents. It fails on locked memory, perhaps after it has marked a part.
[[nodiscard]] bool install_guard_region(Extent pages);
// Pages without a mark stay as they are.
bool remove_guard_region(Extent pages);

// The opposite of open(). It can add two mappings, and fails at the limit on those.
[[nodiscard]] bool close(Extent pages);

// Puts new private pages, readable and writable, in the place of whatever is there.
[[nodiscard]] bool replace_with_zeroes(Extent pages);

}  // namespace cling::os
