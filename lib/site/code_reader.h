#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "os/extent.h"

namespace cling::site {

// Reads code that may be execute-only or end at any page. Asking the kernel about a page costs more
// than decoding, so the answers are kept. A program can change a page's protection at any time, so
// a reader lives no longer than one allocation.
class CodeReader {
 public:
  // The bytes that can be read of the `limit` before, or from, `address`.
  std::span<const uint8_t> bytes_before(uintptr_t address, size_t limit);
  std::span<const uint8_t> bytes_from(uintptr_t address, size_t limit) {
    if (last_page_.contains(address) && address + limit <= last_page_.end) [[likely]]
      return {pointer_to<const uint8_t>(address), limit};
    return probe_bytes_from(address, limit);
  }

 private:
  bool is_readable(uintptr_t address);
  std::span<const uint8_t> probe_bytes_from(uintptr_t address, size_t limit);

  std::array<uintptr_t, 8> readable_pages_{};
  size_t probes_ = 0;
  Extent last_page_;
};

}  // namespace cling::site
