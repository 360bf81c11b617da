#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace cling::run {

// Reads pieces of a file, or of a process's memory through /proc.
class File {
 public:
  // On failure is_open() is false and errno has the reason.
  explicit File(const std::filesystem::path& path);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  bool is_open() const { return descriptor_ >= 0; }

  // As many of these bytes as can be read.
  std::string read_text(uint64_t offset, size_t size) const;

  template <typename Record>
  std::optional<Record> read(uint64_t offset) const {
    Record record;
    if (read_into(&record, offset, sizeof record) != sizeof record) return std::nullopt;
    return record;
  }

 private:
  size_t read_into(void* buffer, uint64_t offset, size_t size) const;

  int descriptor_;
};

}  // namespace cling::run
