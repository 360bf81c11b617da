#include "scan/filter.h"

#include <algorithm>
#include <bit>

#include "os/processor.h"
#include CLING_FOR_PROCESSOR(scan, vector_search.h)

namespace cling::scan {
namespace {

constexpr size_t kLeafGranules = size_t{1} << Filter::kLeafBits;
constexpr uint32_t kEmptyLeaf = 0;
constexpr uint32_t kFullLeaf = Filter::kWordsPerLeaf;
constexpr size_t kSharedWords = 2 * Filter::kWordsPerLeaf;
constexpr size_t kSmallestTable = 1024;
// Other mappings lie between those of the heap. Spare entries keep the table from wrapping.
constexpr size_t kTableSlack = 4;

}  // namespace

bool Filter::reset(size_t address_space, unsigned granule_bits) {
  const size_t wanted = (address_space >> granule_bits >> kLeafBits) * kTableSlack;
  table_.grow_to(std::bit_ceil(std::max(wanted, kSmallestTable)));
  // Growing later would copy them all in one step. Only those in use get pages.
  leaves_.replace_if_below(8 * kSharedWords + wanted / kTableSlack * kWordsPerLeaf);
  if (table_.size() == 0 || leaves_.size() == 0) return false;
  std::ranges::fill(table_.items(), kEmptyLeaf);
  std::fill_n(&leaves_[kFullLeaf], kWordsPerLeaf, ~uint64_t{0});
  table_mask_ = table_.size() - 1;
  used_words_ = kSharedWords;
  granule_bits_ = granule_bits;
  bounds_ = {};
  return true;
}

void Filter::add(Extent extent) {
  if (extent.empty()) return;
  bounds_ = empty()
                ? extent
                : Extent{std::min(bounds_.begin, extent.begin), std::max(bounds_.end, extent.end)};
  const uintptr_t end = ((extent.end - 1) >> granule_bits_) + 1;
  for (uintptr_t granule = extent.begin >> granule_bits_; granule < end;) {
    const uintptr_t base = align_down(granule, kLeafGranules);
    add_to_leaf(table_[(granule >> kLeafBits) & table_mask_], granule - base,
                std::min(end - base, kLeafGranules));
    granule = base + kLeafGranules;
  }
}

void Filter::add_to_leaf(uint32_t& leaf, size_t first, size_t end) {
  if (end - first == kLeafGranules) leaf = kFullLeaf;
  if (leaf == kEmptyLeaf) {
    const size_t needed = used_words_ + kWordsPerLeaf;
    if (needed <= UINT32_MAX) leaves_.grow_to(needed);
    if (needed > std::min<size_t>(leaves_.size(), UINT32_MAX)) {
      leaf = kFullLeaf;
    } else {
      leaf = static_cast<uint32_t>(used_words_);
      std::fill_n(&leaves_[leaf], kWordsPerLeaf, 0);
      used_words_ = needed;
    }
  }
  if (leaf == kFullLeaf) return;
  while (first < end) {
    const size_t count = std::min(end - first, 64 - first % 64);
    leaves_[leaf + first / 64] |= ~uint64_t{0} >> (64 - count) << (first % 64);
    first += count;
  }
}

void Filter::search(Words words, Callback<void(uintptr_t)> found) const {
  const View view{bounds_, granule_bits_, table_mask_, table_.items().data(),
                  leaves_.items().data()};
  for (const uintptr_t word : search_with(vectors_, view, words, found)) {
    const uintptr_t address = os::address_in(word);
    if (address - view.bounds.begin < view.bounds.size() && view.contains(address >> granule_bits_))
      found(address);
  }
}

}  // namespace cling::scan
