#include "heap/block_map.h"

#include <algorithm>

#include "os/pages.h"
#include "os/sealed.h"
#include "support/health.h"
#include "support/meta_heap.h"
#include "support/random_place.h"

namespace cling::heap {

CLING_SEALED constinit BlockMap block_map;
CLING_SEALED constinit BlockMap::Entry BlockMap::no_root_ = 0;
constinit UpperHalves upper_halves;

namespace {

bool make_read_only(Extent pages) {
  if (os::protect(pages, {.write = false, .execute = false})) return true;
  health.is_sealed = Health::Answer::kNo;
  return false;
}

}  // namespace

bool BlockMap::start() {
  if (address_mask_ != 0) return true;
  const Extent root = reserve_at_random_place(kRootLength * sizeof(Entry));
  if (root.empty()) return false;
  const os::Unsealed unsealed;
  if (!unsealed || (!make_read_only(root) && !os::open(root))) {
    os::cancel_reservation(root);
    return false;
  }
  root_ = pointer_to<Entry>(root.begin);
  std::atomic_ref(address_mask_).store((uintptr_t{1} << os::kAddressBits) - 1);
  return true;
}

bool BlockMap::add_leaf(size_t index, const os::Hold& of_meta_heap) {
  const Extent page = Extent::at(address_of(&root_[index]), 1).outer(os::page_size());
  if (!os::open(page)) return false;
  void* leaf = meta_heap::allocate(sizeof(Leaf), alignof(Leaf), of_meta_heap);
  if (leaf != nullptr)
    root_[index] = (address_of(leaf) - address_of(root_)) / sizeof(Entry) | kNoBucket;
  make_read_only(page);
  return leaf != nullptr;
}

bool BlockMap::cover(Extent extent, const os::Hold& of_meta_heap) {
  if (!start()) return false;
  for (size_t index = root_index(extent.begin); index <= root_index(extent.end - 1); ++index)
    if (root_[index] == 0 && !add_leaf(index, of_meta_heap)) return false;
  upper_halves.first = std::min<uint16_t>(upper_halves.first, extent.begin >> 32);
  upper_halves.last = std::max<uint16_t>(upper_halves.last, (extent.end - 1) >> 32);
  return true;
}

void BlockMap::store(Extent blocks, uintptr_t entry) {
  // Pairs with the load in find().
  for (uintptr_t block = blocks.begin; block < blocks.end; block += kBlockSize)
    entry_for(block).store(entry, std::memory_order_release);
}

void BlockMap::assign(Extent blocks, Bucket* bucket) {
  store(blocks, address_of(bucket) | kWholeBucketShift);
}

void BlockMap::assign_starters(uintptr_t block, unsigned run_shift, void* descriptors) {
  store(Extent::at(block, kBlockSize),
        (address_of(descriptors) - run_offset(block, run_shift)) | run_shift);
}

void BlockMap::clear(Extent blocks) { store(blocks, 0); }
void BlockMap::claim(Extent blocks) { store(blocks, kNoBucket); }

std::atomic<uint8_t>* BlockMap::marks_for(uintptr_t address) const {
  const size_t distance = root_[root_index(address & address_mask_)];
  if (distance == 0) return nullptr;
  auto& marks = pointer_to<Leaf>(address_of(root_) + distance * sizeof(Entry))->marks;
  return &marks[address / os::kHugePageSize % marks.size()];
}

bool BlockMap::is_marked(uintptr_t address, FrameMark mark) const {
  const std::atomic<uint8_t>* marks = marks_for(address);
  return marks != nullptr && (*marks & mark) != 0;
}

bool BlockMap::mark(uintptr_t address, FrameMark mark) {
  std::atomic<uint8_t>* marks = marks_for(address);
  return marks != nullptr && (marks->fetch_or(mark) & mark) != 0;
}

bool BlockMap::unmark(uintptr_t address, FrameMark mark) {
  return is_marked(address, mark) && (marks_for(address)->fetch_and(~mark) & mark) != 0;
}

}  // namespace cling::heap
