#include "site/unwind_entry.h"

#include <span>

#include "site/unwind_index.h"

namespace cling::site {
namespace {

using Row = UnwindIndex::Row;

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
  const std::optional<Loaded> module = find_loaded(address);
  if (!module) return {};
  const auto [base, rows] = unwind_index_of(*module);
  const auto offset = static_cast<intptr_t>(address - base);
  if (rows.empty() || offset < rows.front().function) return {};
  const Row* row = last_row_up_to(rows, offset);
  const uintptr_t end = row == &rows.back() ? module->addresses.end : base + row[1].function;
  return {{base + row->function, end}, pointer_to<const uint8_t>(base + row->entry)};
}

}  // namespace cling::site
