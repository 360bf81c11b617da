#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace cling::run {

// Searches PATH as a shell does.
std::optional<std::filesystem::path> search_path(const std::string& name);

// Fails unless this program or, if it is a script, its interpreter will get Cling: from LD_PRELOAD,
// or from a static link. Warns if the program's own malloc would take precedence.
void require_protectable(const std::filesystem::path& program);

}  // namespace cling::run
