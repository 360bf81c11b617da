// Reads the marks that the Clang plugin leaves after calls.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "site/code_reader.h"

namespace cling::site {

struct ChainMarks {
  // The type that was asked of a wrapper, if any. It lies in a module of the chain.
  std::string_view name;
  // Whether the plugin knows the last frame to be a wrapper's.
  bool ends_in_wrapper = false;
  // Whether the last frame would be the first, had the plugin not forbidden jumps.
  bool ends_in_first_frame = false;
};

// `chain` is innermost first, and each shorter chain that it starts with has been here before.
// Takes no lock, allocates nothing and reads no unreadable page.
ChainMarks read_marks(CodeReader& code, std::span<const uintptr_t> chain);

// If a mark starts at `address`, the address of its record; otherwise zero. Each processor defines
// it.
uintptr_t record_of_mark(CodeReader& code, uintptr_t address);

}  // namespace cling::site
