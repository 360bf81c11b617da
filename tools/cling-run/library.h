#pragma once

#include <filesystem>

namespace cling::run {

// The library that was built or installed with this launcher. The loader would only warn about a
// missing or unusable one and carry on, so this fails instead.
std::filesystem::path find_library();

}  // namespace cling::run
