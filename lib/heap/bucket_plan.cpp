#include "heap/bucket_plan.h"

#include <algorithm>

#include "heap/central.h"
#include "os/pages.h"

namespace cling::heap {
namespace {

// More slots make for fewer slow paths, but a bucket keeps its pages until all are free.
constexpr size_t kWantedSlots = 128;
constexpr size_t kMostBlocks = 32;
// A larger slot is often a buffer whose end is never touched.
constexpr size_t kLargestDenseSlot = 8 * kKiB;
constexpr size_t kBlocksThatProveDensity = 2;

size_t blocks_for(size_t bytes) { return (bytes + kBlockSize - 1) / kBlockSize; }

size_t plan_blocks(const Bin& bin) {
  const size_t wanted = std::min(
      {blocks_for(bin.slot_size * kWantedSlots), size_t{bin.blocks_taken} / 2, kMostBlocks});
  size_t blocks = std::max(wanted, blocks_for(bin.slot_size));
  // Less than one slot is left over, so a few more blocks always bring the waste down.
  while (blocks * kBlockSize % bin.slot_size > blocks * kBlockSize / 32) ++blocks;
  return blocks;
}

}  // namespace

Bucket* make_starter_for(Bin& bin) {
  const unsigned fitting = std::bit_width(bin.slot_size - 1);
  const unsigned shift = std::max(central::kSmallestRunShift, fitting) + bin.starters_taken;
  if (shift > central::kLargestRunShift || has_outgrown_starters(bin)) return nullptr;
  Bucket* bucket = central::make_starter(bin.key, bin.slot_size, shift);
  if (bucket != nullptr) ++bin.starters_taken;
  return bucket;
}

Bucket* make_bucket_for(Bin& bin) {
  const bool is_dense =
      bin.blocks_taken >= kBlocksThatProveDensity && bin.slot_size <= kLargestDenseSlot;
  Bucket* bucket = central::unshelve(bin.key, 0, kBlockSize);
  if (bucket == nullptr) {
    bucket = central::make_bucket(bin.key, bin.slot_size, plan_blocks(bin) * kBlockSize, kBlockSize,
                                  is_dense ? Density::kDense : Density::kSparse);
    if (bucket == nullptr) return nullptr;
  } else if (is_dense) {
    os::populate(bucket->extent());
  }
  bin.blocks_taken = std::min<uint32_t>(bin.blocks_taken + bucket->blocks, UINT16_MAX);
  return bucket;
}

Bucket* make_range_for(const Bin& bin, size_t size, size_t alignment) {
  alignment = std::max(alignment, kBlockSize);
  Bucket* bucket = central::unshelve(bin.key, size, alignment);
  // Near a limit, the kernel may refuse the whole class and still allow what was asked for.
  for (const size_t capacity : {bin.key.size_class().size(), size}) {
    if (bucket != nullptr) break;
    bucket = central::make_bucket(bin.key, 0, align_up(capacity, kBlockSize), alignment,
                                  Density::kSparse);
  }
  return bucket;
}

}  // namespace cling::heap
