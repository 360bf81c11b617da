#include "heap/bin_table.h"

#include <algorithm>
#include <span>

#include "os/pages.h"
#include "os/processor.h"
#include "os/sealed.h"
#include "support/meta_heap.h"

namespace cling::heap {

CLING_SEALED constinit BitmapWord no_slots;
CLING_SEALED constinit Bin no_bin;
CLING_SEALED constinit Bin* BinTable::empty_table = &no_bin;
CLING_SEALED constinit size_t fast_padding = 0;

void BinTable::insert(Bin& bin) {
  uint32_t index = hash(bin.key);
  while (bins_[index & mask_] != &no_bin) ++index;
  bins_[index & mask_] = &bin;
}

bool BinTable::grow() {
  const std::span<Bin*> old(bins_, mask_ + 1);
  const size_t capacity = next_capacity();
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

void BinTable::keep_unused(Bin& bin) {
  const Attachments kept = std::exchange(bin, Bin()).attachments;
  bin.attachments = kept;
  bin.word_base = address_of(std::exchange(unused_, &bin));
}

Bin* BinTable::add(BinKey key) {
  static_assert(kBatch * sizeof(Bin) % os::kCacheLineSize == 0);
  if (is_crowded() && !grow()) return nullptr;
  if (unused_ == nullptr) {
    Bin* batch = meta_heap::create_zeroed_array<Bin>(kBatch, os::kCacheLineSize);
    if (batch == nullptr) return nullptr;
    for (Bin& bin : std::span(batch, kBatch)) keep_unused(bin);
  }
  Bin* bin = unused_;
  unused_ = pointer_to<Bin>(std::exchange(bin->word_base, 0));
  bin->key = key;
  insert(*bin);
  ++count_;
  return bin;
}

size_t BinTable::cost_of_adding() const {
  return (is_crowded() ? next_capacity() * sizeof(Bin*) : 0) +
         (unused_ == nullptr ? kBatch * sizeof(Bin) : 0);
}

// No probe passes an empty place. So, walking on from one, a bin that is inserted afresh lands in
// a place that has been visited.
void BinTable::remove_if(Callback<bool(Bin&)> should_go) {
  uint32_t index = 0;
  while (bins_[index] != &no_bin) ++index;
  for (uint32_t left = mask_; left > 0; --left) {
    Bin& bin = *std::exchange(bins_[++index & mask_], &no_bin);
    if (&bin == &no_bin) continue;
    if (should_go(bin)) {
      keep_unused(bin);
      --count_;
    } else {
      insert(bin);
    }
  }
}

void BinTable::for_each(Callback<void(Bin&)> visit) const {
  for (Bin* bin : std::span(bins_, mask_ + 1))
    if (bin != &no_bin) visit(*bin);
}

}  // namespace cling::heap
