#include "site/unwind_index.h"

#include <algorithm>
#include <array>
#include <bit>

#include "support/callback.h"
#include "support/meta_heap.h"

namespace cling::site {
namespace {

using Row = UnwindIndex::Row;

// The start of .eh_frame_hdr, in the one format that linkers write.
struct Header {
  static constexpr auto kFormat = std::bit_cast<uint32_t>(std::array<uint8_t, 4>{1, 0x1b, 3, 0x3b});

  uint32_t format;
  int32_t section;
  uint32_t row_count;
};

// The start of a CIE, and of an FDE as compilers write it.
struct Common {
  uint32_t length;
  uint32_t zero;
  uint8_t version;
  char first_letter;
};
struct Description {
  uint32_t length;
  uint32_t back_to_common;
  int32_t function;
};

// The function that an FDE at this address describes, or zero if there is no FDE.
uintptr_t function_described_at(uintptr_t address, Extent segment, Extent module) {
  const auto& entry = *pointer_to<const Description>(address);
  if (entry.length < sizeof entry || entry.length > segment.end - address) return 0;
  const uintptr_t start = address_of(&entry.back_to_common) - entry.back_to_common;
  if (start % alignof(Common) != 0 || start < segment.begin || start + sizeof(Common) > address)
    return 0;
  const auto& common = *pointer_to<const Common>(start);
  const bool is_common = common.zero == 0 && common.length < address - start &&
                         (common.version == 1 || common.version == 3) && common.first_letter == 'z';
  const uintptr_t function = address_of(&entry.function) + entry.function;
  return is_common && module.contains(function) ? function : 0;
}

// No header in memory says where the section is. Linkers put it near the end of a read-only
// segment, so the search runs backward, and ends where entries have stopped coming.
void for_each_entry(const Loaded& module, Callback<void(Row)> visit) {
  constexpr size_t kLongestEntry = 256 * kKiB;
  const auto offset_of = [&](uintptr_t at) {
    return static_cast<int32_t>(at - module.addresses.begin);
  };
  const std::span<const os::Segment> segments = module.segments();
  for (size_t index = segments.size(), lowest = 0; index-- > 0 && lowest == 0;) {
    const os::Segment& header = segments[index];
    if (header.p_type != PT_LOAD || (header.p_flags & (PF_R | PF_W)) != PF_R) continue;
    const Extent segment = Extent::at(module.map->l_addr + header.p_vaddr, header.p_filesz);
    for (uintptr_t at = align_down(segment.end - sizeof(Description), alignof(Description));
         at >= segment.begin && at + kLongestEntry > lowest; at -= alignof(Description)) {
      const uintptr_t function = function_described_at(at, segment, module.addresses);
      if (function == 0) continue;
      visit({offset_of(function), offset_of(at)});
      lowest = at;
    }
  }
}

// Null if the meta-heap is exhausted.
const UnwindIndex* make_index(const Loaded& module) {
  size_t count = 0;
  for_each_entry(module, [&](Row) { ++count; });
  Row* const rows = meta_heap::create_zeroed_array<Row>(count);
  if (rows == nullptr) return nullptr;
  // The entries are nearly in order already.
  Row* next = rows + count;
  for_each_entry(module, [&](Row row) { *--next = row; });
  std::ranges::sort(rows, rows + count, {}, &Row::function);
  return meta_heap::create<UnwindIndex>(UnwindIndex{module.addresses.begin, {rows, count}});
}

}  // namespace

UnwindIndex unwind_index_of(const Loaded& module) {
  if (const auto* header = static_cast<const Header*>(module.unwind_index)) {
    if (header->format != Header::kFormat) return {};
    return {address_of(header), {reinterpret_cast<const Row*>(header + 1), header->row_count}};
  }
  if (module.made_index == nullptr) return {};
  // Threads that race here make the same.
  const UnwindIndex* index = *module.made_index;
  if (index == nullptr && (index = make_index(module)) != nullptr) *module.made_index = index;
  return index != nullptr ? *index : UnwindIndex();
}

}  // namespace cling::site
