#include "os/safe_read.h"

#include <sys/syscall.h>
#include <sys/uio.h>

#include <cerrno>

#include "os/emulator.h"
#include "os/extent.h"
#include "os/processor.h"
#include "os/threads.h"

namespace cling::os {

std::optional<size_t> SafeReader::read(uintptr_t address, std::span<std::byte> buffer) {
  // Not the process's ID, which names no memory once the main thread has exited.
  if (thread_ == 0) thread_ = thread_id();
  const iovec to{buffer.data(), buffer.size()};
  const iovec from{pointer_to(address), buffer.size()};
  const long count =
      system_call(SYS_process_vm_readv, thread_, address_of(&to), 1, address_of(&from), 1);
  if (count >= 0) return static_cast<size_t>(count);
  return count == -EFAULT ? 0 : read_protected(address, buffer);
}

std::optional<size_t> SafeReader::read_protected(uintptr_t address, std::span<std::byte> buffer) {
  if (!memory_.open("/proc/thread-self/mem")) return std::nullopt;
  const long count = memory_.read_at(address + host().offset, buffer);
  if (count >= 0) return static_cast<size_t>(count);
  return count == -EIO ? std::optional<size_t>(0) : std::nullopt;
}

}  // namespace cling::os
