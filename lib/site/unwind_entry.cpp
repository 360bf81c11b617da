#include "site/unwind_entry.h"

#include <dlfcn.h>

#include <array>
#include <bit>
#include <span>

namespace cling::site {
namespace {

// The start of .eh_frame_hdr, in the one format that linkers write.
struct Index {
  static constexpr auto kFormat = std::bit_cast<uint32_t>(std::array<uint8_t, 4>{1, 0x1b, 3, 0x3b});

  uint32_t format;
  int32_t section;
  uint32_t row_count;
};

// Both are measured from the start of the index.
struct Row {
  int32_t function;
  int32_t entry;
};

// A binary search with no branch to mispredict. It fetches both rows that it may read next.
const Row* last_row_up_to(std::span<const Row> rows, intptr_t offset) {
  const Row* row = rows.data();
  for (size_t count = rows.size(); count > 1;) {
    const size_t half = count / 2;
    count -= half;
    __builtin_prefetch(row + count / 2);
    __builtin_prefetch(row + half + count / 2);
    row = row[half].function <= offset ? row + half : row;
  }
  return row;
}

}  // namespace

UnwindEntry find_unwind_entry(uintptr_t address) {
  dl_find_object object;
  if (_dl_find_object(pointer_to(address), &object) != 0) return {};
  const auto* index = static_cast<const Index*>(object.dlfo_eh_frame);
  if (index == nullptr || index->format != Index::kFormat) return {};

  const std::span rows(reinterpret_cast<const Row*>(index + 1), index->row_count);
  const auto offset = static_cast<intptr_t>(address - address_of(index));
  if (rows.empty() || offset < rows.front().function) return {};
  const Row* row = last_row_up_to(rows, offset);
  const uintptr_t base = address_of(index);
  const uintptr_t end =
      row == &rows.back() ? address_of(object.dlfo_map_end) : base + row[1].function;
  return {{base + row->function, end}, pointer_to<const uint8_t>(base + row->entry)};
}

}  // namespace cling::site
