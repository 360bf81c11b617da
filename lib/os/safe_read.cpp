#include "os/safe_read.h"

#include <sys/syscall.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "os/emulator.h"
#include "os/extent.h"
#include "os/processor.h"
#include "os/threads.h"

namespace cling::os {

// Not the process's ID, which names no memory once the main thread has exited.
std::optional<size_t> SafeReader::gather(int thread, std::span<const Extent> parts,
                                         std::span<std::byte> buffer) {
  const iovec to{buffer.data(), buffer.size()};
  std::array<iovec, kMostParts> from;
  std::ranges::transform(parts, from.begin(),
                         [](Extent part) { return iovec{pointer_to(part.begin), part.size()}; });
  const long count = system_call(SYS_process_vm_readv, thread, address_of(&to), 1,
                                 address_of(from.data()), parts.size());
  if (count >= 0) return static_cast<size_t>(count);
  return count == -EFAULT ? std::optional<size_t>(0) : std::nullopt;
}

std::optional<size_t> SafeReader::read(uintptr_t address, std::span<std::byte> buffer) {
  if (thread_ == 0) thread_ = thread_id();
  const Extent part = Extent::at(address, buffer.size());
  const std::optional<size_t> count = gather(thread_, {&part, 1}, buffer);
  return count ? count : read_protected(address, buffer);
}

std::optional<size_t> SafeReader::read_protected(uintptr_t address, std::span<std::byte> buffer) {
  if (!memory_.open("/proc/thread-self/mem")) return std::nullopt;
  const long count = memory_.read_at(address + host().offset, buffer);
  if (count >= 0) return static_cast<size_t>(count);
  return count == -EIO ? std::optional<size_t>(0) : std::nullopt;
}

}  // namespace cling::os
