// Which pages a process has, from /proc/PID/pagemap. Asking changes nothing in the process.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "file.h"
#include "os/extent.h"

namespace cling::capture {

// It remembers one stretch of addresses, so questions are best asked in their order.
class PageMap {
 public:
  explicit PageMap(File file);

  size_t page_size() const { return size_t{1} << page_shift_; }

  // Whether the page is in memory or in swap space. True if that cannot be known.
  bool has_contents(uintptr_t address);
  std::optional<size_t> resident_bytes(Extent extent);
  void forget() { first_page_ = UINT64_MAX; }

 private:
  static constexpr size_t kPages = 512;

  std::optional<uint64_t> entry_of(uint64_t page);
  void drop_zero_pages();

  File file_;
  unsigned page_shift_;
  uint64_t first_page_ = UINT64_MAX;
  std::array<uint64_t, kPages> entries_{};
  // A process can reserve far more addresses than there is time to ask about.
  uint64_t pages_left_ = uint64_t{1} << 29;
};

}  // namespace cling::capture
