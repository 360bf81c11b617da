#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "file.h"

namespace cling::run {

// One phrase for each option in force that weakens protection. `layout` is where that process
// has its Layout.
std::vector<std::string> weak_options(const File& memory, uint64_t layout, std::string_view mode);

}  // namespace cling::run
