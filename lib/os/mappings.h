// The mappings of this process.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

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
  bool is_shared = false;
  uint64_t file_offset = 0;
  // A path, or what the kernel calls it. Valid until the list goes on; a detailed one gives none.
  std::string_view name;
  bool readable = false;
  // As mprotect takes it.
  int protection = 0;
  // These two are upper bounds, which only a detailed list lowers.
  size_t private_bytes = SIZE_MAX;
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

// Lets a mapping that is not readable be read for as long as this lives.
class MadeReadable {
 public:
  explicit MadeReadable(const Mapping& mapping);
  ~MadeReadable();
  MadeReadable(const MadeReadable&) = delete;
  MadeReadable& operator=(const MadeReadable&) = delete;

  explicit operator bool() const { return is_readable_; }

 private:
  const Mapping& mapping_;
  const bool is_readable_;
};

// As far as it is known, for the calling thread.
struct MemoryStatus {
  size_t anonymous_bytes = 0;
  size_t page_table_bytes = 0;
  // By seccomp, which may kill for any unusual call.
  bool may_be_filtered = true;
};
MemoryStatus memory_status();

// Whether any page on this machine may be in swap space.
bool is_swap_in_use();

}  // namespace cling::os
