#pragma once

#include <filesystem>
#include <string>

namespace cling::run {

// Searches PATH as a shell does.
std::filesystem::path find_program(const std::string& name);

// Fails unless the loader will honour LD_PRELOAD for this program or, if it is a script, for its
// interpreter. Warns if the program's own malloc would take precedence.
void require_preloadable(const std::filesystem::path& program);

}  // namespace cling::run
