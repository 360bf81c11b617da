#include "heap/bucket_plan.h"

#include <algorithm>

#include "heap/central.h"
#include "os/pages.h"

namespace cling::heap {
namespace {

// More slots make for fewer slow paths, but nobody else can use the free ones under a cursor.
constexpr size_t kWantedSlots = 128;
constexpr size_t kMostBlocks = 8;
constexpr size_t kThriftyBlocks = 4;
// A larger slot is often a buffer whose end is never touched, and often an arena that is filled.
constexpr size_t kLargestDenseSlot = 8 * kKiB;
constexpr size_t kBlocksThatProveDensity = 2;

size_t blocks_for(size_t bytes) { return (bytes + kBlockSize - 1) / kBlockSize; }

// The blocks of the largest bucket that the layout allows.
size_t most_blocks(size_t slot_size) {
  return blocks_for(central::layout().largest_bucket / slot_size * slot_size);
}

size_t plan_blocks(size_t slot_size, size_t blocks_taken) {
  const size_t scale = slot_size > kLargestDenseSlot ? 2 : 1;
  const size_t wanted = std::min(
      {blocks_for(slot_size * kWantedSlots), scale * blocks_taken / 4, scale * kMostBlocks});
  // In a large pool of small slots, descriptors would take a noticeable share.
  const size_t thrifty =
      std::min({slot_size * kMostSlots / kBlockSize, blocks_taken / 32, kThriftyBlocks});
  size_t blocks = std::max({wanted, thrifty, blocks_for(slot_size)});
  if (blocks_taken < kBlocksThatProveDensity) return blocks;
  // Less than one slot is left over, so a few more blocks always bring the waste down.
  while (blocks * kBlockSize % slot_size > blocks * kBlockSize / 32) ++blocks;
  return std::min(blocks, most_blocks(slot_size));
}

// The object may be live, and may even be protected, so the kernel does the reading.
bool has_data_near_end(Extent slot) {
  constexpr size_t kOddStep = 112;
  const uintptr_t start = slot.end - slot.size() / 8;
  for (size_t look = 0; look < 6; ++look)
    if (os::holds_data(start + look * kOddStep)) return true;
  return false;
}

}  // namespace

unsigned Plan::next_run_shift(size_t slot_size) const {
  const unsigned fitting = std::bit_width(slot_size - 1);
  return std::max(central::kSmallestRunShift, fitting) + starters_taken_;
}

bool Plan::wants_starter(size_t slot_size) const {
  const unsigned shift = next_run_shift(slot_size);
  return shift <= central::kLargestRunShift && (size_t{1} << shift) <= slot_size * kSlotsPerWord &&
         blocks_taken_ == 0 && !has_outgrown_starters();
}

bool Plan::is_dense(size_t slot_size) const {
  return blocks_taken_ >= kBlocksThatProveDensity &&
         (slot_size <= kLargestDenseSlot || fills_large_slots_);
}

Bucket* Plan::make_bucket(BinKey key, size_t slot_size, bool may_be_dense) const {
  if (wants_starter(slot_size))
    return central::make_starter(key, slot_size, next_run_shift(slot_size));
  return central::make_bucket(
      key, slot_size, plan_blocks(slot_size, blocks_taken_) * kBlockSize, kBlockSize,
      may_be_dense && is_dense(slot_size) ? Density::kDense : Density::kSparse);
}

void Plan::note_taken(const Bucket& bucket) {
  if (bucket.is_starter() && wants_starter(bucket.slot_size())) ++starters_taken_;
  blocks_taken_ = static_cast<uint16_t>(std::min<size_t>(blocks_taken_ + bucket.blocks, 1024));
  is_latest_new_ = true;
}

void Plan::note_filled(const Bucket& bucket) {
  // Only a bin that is growing large is worth the system calls.
  if (bucket.slot_size() > kLargestDenseSlot && is_latest_new_ &&
      bucket.blocks >= std::min(kMostBlocks, most_blocks(bucket.slot_size())))
    fills_large_slots_ = has_data_near_end(Extent::at(bucket.base, bucket.slot_size()));
  is_latest_new_ = false;
}

void Plan::note_unneeded(const Bucket& bucket) {
  blocks_taken_ -= std::min<size_t>(bucket.blocks, blocks_taken_ - 1);
}

Bucket* make_range(BinKey key, size_t size, size_t alignment, bool is_growing) {
  alignment = std::max(alignment, page_block_size());
  // Near a limit, the kernel may refuse the whole class and still allow what was asked for. An
  // object that grows gets what room there is, or each further step would copy all of it.
  for (size_t room = key.size_class().size() - size;;) {
    Bucket* range = central::make_bucket(key, 0, align_up(size + room, page_block_size()),
                                         alignment, Density::kSparse);
    if (range != nullptr || room == 0) return range;
    room = is_growing && room > page_block_size() ? room / 2 : 0;
  }
}

}  // namespace cling::heap
