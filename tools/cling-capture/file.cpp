#include "file.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <filesystem>

namespace cling::capture {

File::~File() {
  if (*this) close(descriptor_);
}

// A pipe with no writer, or a lease, would make it wait.
File File::open(const std::string& path) {
  return File(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

File File::open_regular(const std::string& path) {
  return File(::open(path.c_str(), O_PATH | O_CLOEXEC)).reopen_if_regular();
}

File File::open_beneath(const std::string& root, const std::string& path) {
  File place(::open(root.c_str(), O_PATH | O_CLOEXEC));
  for (const std::filesystem::path& name : std::filesystem::path(path).relative_path()) {
    if (!place || name == "..") return {};
    place = File(openat(place.descriptor_, name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  }
  return place.reopen_if_regular();
}

File File::reopen_if_regular() const {
  return S_ISREG(status().st_mode) ? open("/proc/self/fd/" + std::to_string(descriptor_)) : File();
}

struct stat File::status() const {
  struct stat result{};
  fstat(descriptor_, &result);
  return result;
}

size_t File::read(uint64_t offset, std::span<std::byte> bytes) const {
  const ssize_t count = pread(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
  return count < 0 ? 0 : count;
}

std::string File::read_all() const {
  std::string text;
  std::array<char, 16384> piece{};
  for (ssize_t count = 0; (count = ::read(descriptor_, piece.data(), piece.size())) > 0;)
    text.append(piece.data(), count);
  return text;
}

}  // namespace cling::capture
