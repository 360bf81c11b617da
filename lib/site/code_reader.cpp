#include "site/code_reader.h"

#include <algorithm>

#include "os/pages.h"
#include "os/processor.h"

namespace cling::site {
bool CodeReader::is_readable(uintptr_t address) {
  const uintptr_t page = align_down(address, os::kSmallestPageSize);
  if (page == 0) return false;
  if (std::ranges::find(readable_pages_, page) != readable_pages_.end()) return true;
  if (!os::is_readable(address)) return false;
  readable_pages_[probes_++ % readable_pages_.size()] = page;
  return true;
}

std::span<const uint8_t> CodeReader::bytes_before(uintptr_t address, size_t limit) {
  if (!is_readable(address - 1)) return {};
  uintptr_t begin = address - limit;
  if (!is_readable(begin)) begin = align_up(begin, os::kSmallestPageSize);
  return {pointer_to<const uint8_t>(begin), address - begin};
}

std::span<const uint8_t> CodeReader::probe_bytes_from(uintptr_t address, size_t limit) {
  if (!is_readable(address)) return {};
  last_page_ = Extent::at(align_down(address, os::kSmallestPageSize), os::kSmallestPageSize);
  uintptr_t end = address + limit;
  if (!is_readable(end - 1)) end = align_down(end, os::kSmallestPageSize);
  return {pointer_to<const uint8_t>(address), end - address};
}

}  // namespace cling::site
