#include "site/unwind_entry.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>

#include "os/extent.h"

namespace cling::site {
namespace {

// The start of .eh_frame_hdr, in the one format that linkers write.
struct Index {
  static constexpr std::array<uint8_t, 4> kFormat{1, 0x1b, 0x03, 0x3b};

  std::array<uint8_t, 4> format;
  int32_t section;
  uint32_t row_count;
};

// Both are measured from the start of the index.
struct Row {
  int32_t function;
  int32_t entry;
};

struct EntryHeader {
  // Of what follows this field.
  uint32_t length;
  uint32_t common_entry;
  int32_t function;
  uint32_t function_size;
};

}  // namespace

std::span<const uint8_t> find_unwind_entry(uintptr_t address) {
  dl_find_object object;
  if (_dl_find_object(pointer_to(address), &object) != 0) return {};
  const auto* index = static_cast<const Index*>(object.dlfo_eh_frame);
  if (index == nullptr || index->format != Index::kFormat) return {};

  const std::span rows(reinterpret_cast<const Row*>(index + 1), index->row_count);
  const auto offset = static_cast<intptr_t>(address - address_of(index));
  const auto after = std::ranges::upper_bound(rows, offset, {}, &Row::function);
  if (after == rows.begin()) return {};
  const Row& row = after[-1];
  const auto* entry = pointer_to<const EntryHeader>(address_of(index) + row.entry);
  if (offset - row.function >= entry->function_size) return {};
  return {reinterpret_cast<const uint8_t*>(entry), sizeof entry->length + entry->length};
}

}  // namespace cling::site
