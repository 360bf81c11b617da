#include "heap/block_map.h"

#include "support/meta_heap.h"

namespace cling::heap {

constinit BlockMap block_map;
constinit UpperHalves upper_halves;

bool BlockMap::cover(Extent extent) {
  for (size_t index = root_index(extent.begin); index <= root_index(extent.end - 1); ++index) {
    if (root_[index] != 0) continue;
    const Entry* leaf = meta_heap::create_zeroed_array<Entry>(empty_leaf_.size());
    if (leaf == nullptr) return false;
    root_[index] = address_of(leaf) - address_of(&empty_leaf_);
    if (index < upper_halves.first) upper_halves.first = static_cast<uint16_t>(index);
    if (index > upper_halves.last) upper_halves.last = static_cast<uint16_t>(index);
  }
  return true;
}

void BlockMap::store(uintptr_t block, uintptr_t entry) {
  // Pairs with the load in find().
  entry_for(block).store(entry, std::memory_order_release);
}

void BlockMap::assign(Extent blocks, Bucket* bucket) {
  for (uintptr_t block = blocks.begin; block < blocks.end; block += kBlockSize)
    store(block, address_of(bucket) | kWholeBucketShift);
}

void BlockMap::clear(Extent blocks) {
  for (uintptr_t block = blocks.begin; block < blocks.end; block += kBlockSize) store(block, 0);
}

void BlockMap::assign_starters(uintptr_t block, unsigned run_shift, void* descriptors) {
  store(block, (address_of(descriptors) - run_offset(block, run_shift)) | run_shift);
}

}  // namespace cling::heap
