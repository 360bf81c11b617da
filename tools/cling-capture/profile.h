#pragma once

#include <string>

#include "target.h"

namespace cling::capture {

// The profile of docs/capture.md, except that names and paths are bytes, which need not be UTF-8.
std::string take_profile(Target& target);

}  // namespace cling::capture
