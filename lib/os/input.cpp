#include "os/input.h"

#include <fcntl.h>
#include <sys/syscall.h>

#include <cerrno>

#include "os/extent.h"
#include "os/processor.h"

namespace cling::os {

long read_file(const char* path, std::span<char> buffer) {
  // Without O_NONBLOCK, a named pipe that nobody writes would hang the process.
  const long file = system_call(SYS_openat, static_cast<uintptr_t>(AT_FDCWD), address_of(path),
                                O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
  if (file < 0) return file;
  system_call(SYS_fcntl, file, F_SETFL, 0);
  size_t length = 0;
  long count = 1;
  while ((count > 0 || count == -EINTR) && length < buffer.size()) {
    count = system_call(SYS_read, file, address_of(&buffer[length]), buffer.size() - length);
    if (count > 0) length += count;
  }
  system_call(SYS_close, file);
  return count < 0 ? count : static_cast<long>(length);
}

}  // namespace cling::os
