// printf's family: the format, the strings that it prints, and the output in memory.
#pragma once

#include <cstddef>
#include <span>

#include "api/redirect.h"

namespace cling::checks {

inline constexpr size_t kFormatFunctions = 36;

void list_format_functions(std::span<Redirection, kFormatFunctions> table);

}  // namespace cling::checks
