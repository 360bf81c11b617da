// Formatted output that does not allocate.
#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <string_view>

#include "os/process.h"

namespace cling {

// Prints as 0x followed by lower-case digits.
struct Hex {
  uint64_t value;
};

// Buffers text for a descriptor, and writes what is left when it goes out of scope.
class Text {
 public:
  explicit Text(int descriptor = os::kStandardError) : descriptor_(descriptor) {}
  ~Text() { flush(); }
  Text(const Text&) = delete;
  Text& operator=(const Text&) = delete;

  Text& operator<<(std::string_view text);
  Text& operator<<(char character) { return *this << std::string_view(&character, 1); }
  Text& operator<<(Hex number) { return (*this << "0x").append_number(number.value, 16); }
  Text& operator<<(std::unsigned_integral auto number) { return append_number(number, 10); }

  // Returns 0, or the first error that any write has met.
  int flush();

 private:
  Text& append_number(uint64_t number, int base);

  int descriptor_;
  int error_ = 0;
  size_t length_ = 0;
  std::array<char, 512> buffer_{};
};

}  // namespace cling
