#include "os/proc_file.h"

#include <fcntl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <charconv>

#include "os/extent.h"
#include "os/processor.h"

namespace cling::os {

ProcFile::~ProcFile() {
  if (is_open()) system_call(SYS_close, descriptor());
}

bool ProcFile::open(const char* path) {
  if (!is_open()) {
    descriptor_ = system_call(SYS_openat, static_cast<uintptr_t>(AT_FDCWD), address_of(path),
                              O_RDONLY | O_CLOEXEC);
  }
  return is_open();
}

long ProcFile::read(std::span<std::byte> buffer) const {
  return system_call(SYS_read, descriptor(), address_of(buffer.data()), buffer.size());
}

long ProcFile::read_at(uint64_t offset, std::span<std::byte> buffer) const {
  return system_call(SYS_pread64, descriptor(), address_of(buffer.data()), buffer.size(), offset);
}

std::optional<std::string_view> LineReader::next() {
  while (file_.is_open()) {
    const size_t length = std::min(unread_.find('\n'), unread_.size());
    const bool is_whole = length < unread_.size();
    if (is_whole || length == buffer_.size()) {
      const std::string_view line(unread_.data(), length);
      unread_.remove_prefix(is_whole ? length + 1 : length);
      const bool is_tail = in_long_line_;
      in_long_line_ = !is_whole;
      if (is_tail) continue;
      return line;
    }
    std::copy(unread_.begin(), unread_.end(), buffer_.begin());
    const long count = file_.read(std::as_writable_bytes(buffer_.subspan(length)));
    reached_end_ = count == 0;
    if (count <= 0) break;
    unread_ = {buffer_.data(), length + static_cast<size_t>(count)};
  }
  return std::nullopt;
}

std::string_view take_field(std::string_view& text, char separator) {
  const std::string_view field(text.data(), std::min(text.find(separator), text.size()));
  text.remove_prefix(std::min(text.find_first_not_of(separator, field.size()), text.size()));
  return field;
}

uint64_t take_number(std::string_view& text, int base, char separator) {
  const std::string_view field = take_field(text, separator);
  uint64_t number = 0;
  std::from_chars(field.begin(), field.end(), number, base);
  return number;
}

}  // namespace cling::os
