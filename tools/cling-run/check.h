#pragma once

#include <string_view>

#include "failure.h"

namespace cling::run {

// Prints whether a running process's malloc is Cling's, in which mode, and which options weaken it.
Status check_process(std::string_view pid_text);

}  // namespace cling::run
