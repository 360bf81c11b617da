// Reading memory of this process that may be missing or protected, without a fault.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "os/extent.h"
#include "os/proc_file.h"

namespace cling::os {

// All reads return how many bytes came before the first page that could not be read, or nothing if
// the kernel refuses such reads altogether.
class SafeReader {
 public:
  static constexpr size_t kMostParts = 64;

  // Reads parts of the memory of `thread`, the caller, one after the other. They must fit.
  static std::optional<size_t> gather(int thread, std::span<const Extent> parts,
                                      std::span<std::byte> buffer);

  // Reads what a load could.
  std::optional<size_t> read(uintptr_t address, std::span<std::byte> buffer);
  // Also reads pages whose protection forbids it, as a debugger does.
  std::optional<size_t> read_protected(uintptr_t address, std::span<std::byte> buffer);

 private:
  int thread_ = 0;
  ProcFile memory_;
};

}  // namespace cling::os
