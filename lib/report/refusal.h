#pragma once

#include <string_view>

#include "support/text.h"

namespace cling::report {

// Prints as the reason why a file could not be used. strerror depends on the locale, and allocates.
struct Refusal {
  int error;
  // What ENOENT says is missing.
  std::string_view needed;
};
Text& operator<<(Text& out, Refusal refusal);

}  // namespace cling::report
