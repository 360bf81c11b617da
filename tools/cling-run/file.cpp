#include "file.h"

#include <fcntl.h>
#include <unistd.h>

namespace cling::run {

File::File(const std::filesystem::path& path)
    : descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {}

File::~File() {
  if (is_open()) close(descriptor_);
}

std::string File::read_text(uint64_t offset, size_t size) const {
  std::string text(size, '\0');
  text.resize(read_into(text.data(), offset, size));
  return text;
}

size_t File::read_into(void* buffer, uint64_t offset, size_t size) const {
  ssize_t count = pread(descriptor_, buffer, size, static_cast<off_t>(offset));
  return count < 0 ? 0 : count;
}

}  // namespace cling::run
