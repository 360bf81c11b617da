#pragma once

#include <string_view>

namespace cling {

// Tells `cling-run --check` that this runtime serves the process's malloc.
void publish_marker(std::string_view mode);

}  // namespace cling
