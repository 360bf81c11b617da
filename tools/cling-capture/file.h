#pragma once

#include <sys/stat.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <utility>

namespace cling::capture {

// A descriptor. Where opening fails, errno has the reason.
class File {
 public:
  File() = default;
  explicit File(int descriptor) : descriptor_(descriptor) {}
  File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  File& operator=(File&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~File();

  static File open(const std::string& path);
  // These two open only a regular file: a path from the target may name a device or a pipe.
  static File open_regular(const std::string& path);
  // Follows no link and no ".." in `path`, and so cannot leave `root`.
  static File open_beneath(const std::string& root, const std::string& path);

  explicit operator bool() const { return descriptor_ >= 0; }
  int descriptor() const { return descriptor_; }
  // Zeroes on failure.
  struct stat status() const;

  // How many of the bytes could be read.
  size_t read(uint64_t offset, std::span<std::byte> bytes) const;
  // For a file of /proc.
  std::string read_all() const;

 private:
  File reopen_if_regular() const;

  int descriptor_ = -1;
};

}  // namespace cling::capture
