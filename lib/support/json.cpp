#include "support/json.h"

#include <array>
#include <bit>

namespace cling {
namespace {

// The length of the character that `text` starts with, or 0 if that is not valid UTF-8.
size_t character_length(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length == 0) return 1;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  uint32_t code = lead & (0x7fU >> length);
  for (size_t index = 1; index < length; ++index) {
    const auto byte = static_cast<uint8_t>(text[index]);
    if (std::countl_one(byte) != 1) return 0;
    code = code << 6 | (byte & 0x3fU);
  }
  constexpr std::array<uint32_t, 5> kLowestOfLength{0, 0, 0x80, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  return code >= kLowestOfLength[length] && code <= 0x10ffff && !is_surrogate ? length : 0;
}

}  // namespace

Text& operator<<(Text& out, HexByte byte) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  return out << kDigits[byte.value / 16] << kDigits[byte.value % 16];
}

Text& operator<<(Text& out, Escaped escaped) {
  for (std::string_view rest = escaped.text; !rest.empty();) {
    const auto lead = static_cast<uint8_t>(rest[0]);
    const size_t length = character_length(rest);
    if (length == 0) {
      out << "\\udc" << HexByte{lead};
    } else if (lead < ' ' || lead == '"' || lead == '\\') {
      out << "\\u00" << HexByte{lead};
    } else {
      out << std::string_view(rest.data(), length);
    }
    rest.remove_prefix(length == 0 ? 1 : length);
  }
  return out;
}

}  // namespace cling
