#pragma once

#include <string_view>

#include "failure.h"

namespace cling::run {

// Prints whether a running process's malloc is Cling's, and in which mode.
Status check_process(std::string_view pid_text);

}  // namespace cling::run
