#include "heap/bin_table.h"

#include <algorithm>

#include "os/pages.h"
#include "os/processor.h"
#include "support/meta_heap.h"

namespace cling::heap {

constinit BitmapWord no_slots;
constinit Bin no_bin;
constinit Bin* BinTable::empty_table = &no_bin;

void BinTable::insert(Bin& bin) {
  uint32_t index = hash(bin.key);
  while (bins_[index & mask_] != &no_bin) index += kProbeStep;
  bins_[index & mask_] = &bin;
}

bool BinTable::grow() {
  const std::span<Bin*> old(bins_, mask_ + 1);
  const size_t capacity = std::max<size_t>(32, old.size() * 4);
  Bin** bins = meta_heap::create_zeroed_array<Bin*>(capacity, os::kCacheLineSize);
  if (bins == nullptr) return false;
  std::fill_n(bins, capacity, &no_bin);
  bins_ = bins;
  mask_ = static_cast<uint32_t>(capacity - 1);
  for (Bin* bin : old)
    if (bin != &no_bin) insert(*bin);
  os::discard(Extent::at(address_of(old.data()), old.size_bytes()));
  return true;
}

Bin* BinTable::add(BinKey key) {
  constexpr size_t kBatch = 8;
  static_assert(kBatch * sizeof(Bin) % os::kCacheLineSize == 0);
  if (count_ >= mask_ / 3 && !grow()) return nullptr;
  if (unused_.empty()) {
    Bin* batch = meta_heap::create_zeroed_array<Bin>(kBatch, os::kCacheLineSize);
    if (batch == nullptr) return nullptr;
    unused_ = {batch, kBatch};
  }
  Bin* bin = new (unused_.data()) Bin;
  unused_ = unused_.subspan(1);
  bin->key = key;
  insert(*bin);
  ++count_;
  return bin;
}

void BinTable::for_each(Callback<void(Bin&)> visit) const {
  for (Bin* bin : std::span(bins_, mask_ + 1))
    if (bin != &no_bin) visit(*bin);
}

}  // namespace cling::heap
