#pragma once

#include <string>
#include <vector>

namespace cling::run {

// Replaces this process by the command, with Cling preloaded. Each option is NAME=VALUE; the
// library judges names and values, so that there is one table of them.
[[noreturn]] void launch(const std::vector<std::string>& options, char** command);

}  // namespace cling::run
