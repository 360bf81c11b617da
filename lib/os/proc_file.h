// Files of /proc. Each is open only for a moment, so the program never meets the descriptor.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace cling::os {

class ProcFile {
 public:
  ProcFile() = default;
  explicit ProcFile(const char* path) { open(path); }
  ~ProcFile();
  ProcFile(const ProcFile&) = delete;
  ProcFile& operator=(const ProcFile&) = delete;

  // Does nothing if the file is open. Returns is_open().
  bool open(const char* path);
  bool is_open() const { return descriptor_ >= 0; }
  uintptr_t descriptor() const { return static_cast<uintptr_t>(descriptor_); }

  // The count of bytes read, or the negated error number.
  long read(std::span<std::byte> buffer) const;
  long read_at(uint64_t offset, std::span<std::byte> buffer) const;

 private:
  long descriptor_ = -1;
};

class LineReader {
 public:
  LineReader(const char* path, std::span<char> buffer) : file_(path), buffer_(buffer) {}

  // Without its newline, and valid until the next call. A line longer than the buffer is cut short.
  std::optional<std::string_view> next();
  // Whether next() ran out of lines because the file ended, and not because of an error.
  bool reached_end() const { return reached_end_; }

 private:
  ProcFile file_;
  std::span<char> buffer_;
  std::string_view unread_;
  bool in_long_line_ = false;
  bool reached_end_ = false;
};

// These remove a field, and the blanks or the `separator` after it, from the front of `text`.
std::string_view take_field(std::string_view& text, char separator = ' ');
uint64_t take_number(std::string_view& text, int base, char separator = ' ');

}  // namespace cling::os
