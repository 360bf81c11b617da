#include "support/text.h"

#include <charconv>

namespace cling {

Text& Text::operator<<(std::string_view text) {
  for (const char character : text) {
    if (length_ == buffer_.size()) flush();
    if (length_ == buffer_.size()) break;
    buffer_[length_++] = character;
  }
  return *this;
}

Text& Text::operator<<(Printable printable) {
  for (const char character : printable.text)
    *this << (static_cast<unsigned char>(character) < ' ' || character == '\x7f' ? '?' : character);
  return *this;
}

Text& Text::append_number(uint64_t number, int base) {
  std::array<char, 20> digits{};
  char* const end = std::to_chars(digits.begin(), digits.end(), number, base).ptr;
  return *this << std::string_view(digits.begin(), end);
}

int Text::flush() {
  if (descriptor_ == kInMemory) return 0;
  if (error_ == 0) error_ = os::write_all(descriptor_, {buffer_.data(), length_});
  length_ = 0;
  return error_;
}

}  // namespace cling
