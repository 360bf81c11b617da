// Formatted output that does not allocate.
#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <span>
#include <string_view>

#include "os/process.h"

namespace cling {

// Prints as 0x followed by lower-case digits.
struct Hex {
  uint64_t value;
};

// Prints with a ? for each control character, so that a name stays on its line.
struct Printable {
  std::string_view text;
};

// Buffers text for a descriptor, and writes what is left when it goes out of scope.
class Text {
 public:
  explicit Text(int descriptor = os::kStandardError) : descriptor_(descriptor) {}
  // Only collects the text, and drops what does not fit.
  explicit Text(std::span<char> memory) : descriptor_(kInMemory), buffer_(memory) {}
  ~Text() { flush(); }
  Text(const Text&) = delete;
  Text& operator=(const Text&) = delete;

  Text& operator<<(std::string_view text);
  Text& operator<<(char character) { return *this << std::string_view(&character, 1); }
  Text& operator<<(Hex number) { return (*this << "0x").append_number(number.value, 16); }
  Text& operator<<(std::unsigned_integral auto number) { return append_number(number, 10); }
  Text& operator<<(Printable printable);

  // Returns 0, or the first error that any write has met.
  int flush();

  // What has not been written, and how much more fits beside it.
  std::string_view view() const { return {buffer_.data(), length_}; }
  size_t room() const { return buffer_.size() - length_; }

 private:
  static constexpr int kInMemory = INT32_MIN;

  Text& append_number(uint64_t number, int base);

  int descriptor_;
  int error_ = 0;
  size_t length_ = 0;
  std::array<char, 512> own_buffer_{};
  std::span<char> buffer_ = own_buffer_;
};

}  // namespace cling
