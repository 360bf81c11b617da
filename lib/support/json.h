#pragma once

#include <string_view>

#include "support/text.h"

namespace cling {

// Prints as the inside of a JSON string. A byte that is no part of valid UTF-8, as a path may
// have, becomes the lone surrogate U+DC00 plus its value, from which a reader can restore it.
struct Escaped {
  std::string_view text;
};

Text& operator<<(Text& out, Escaped escaped);

// Prints as two lower-case digits.
struct HexByte {
  uint8_t value;
};

Text& operator<<(Text& out, HexByte byte);

}  // namespace cling
