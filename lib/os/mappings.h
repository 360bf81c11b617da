// The mappings of this process.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "os/extent.h"
#include "os/proc_file.h"

namespace cling::os {

struct Mapping {
  enum class Kind : uint8_t {
    kPrivate,
    // Its pages hold nothing of the program's until they are written.
    kPrivateFile,
    kSharedAnonymous,
    // Shared files and devices, and the kernel's own pages.
    kOther,
  };

  Extent extent;
  Kind kind = Kind::kOther;
  bool readable = false;
  // False is certain; only a detailed list gives it.
  bool may_have_private_pages = true;
  bool may_have_swapped_pages = true;
};

// Lists the mappings in the order of their addresses.
class MappingList {
 public:
  // For the details the kernel walks every page table.
  MappingList(bool detailed, std::span<char> buffer);

  std::optional<Mapping> next();
  // Whether next() gave them all.
  bool is_complete() const { return lines_.reached_end(); }

 private:
  bool read_details(Mapping& mapping);

  bool detailed_;
  LineReader lines_;
};

// Whether any page on this machine may be in swap space.
bool is_swap_in_use();

}  // namespace cling::os
