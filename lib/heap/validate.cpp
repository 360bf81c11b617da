#include "heap/validate.h"

#include "heap/block_map.h"
#include "heap/central.h"
#include "heap/threads.h"

namespace cling::heap {
namespace {

using enum Bucket::State;

void validate_bucket(const Bucket& bucket) {
  const Extent extent = bucket.extent();
  CLING_ASSERT(block_map.find(extent.begin) == &bucket &&
               block_map.find(extent.end - 1) == &bucket);
  CLING_ASSERT(bucket.slot_count > 0 && bucket.slot_count <= kMostSlots);
  CLING_ASSERT(bucket.slot_count * bucket.slot_size() <= extent.size());
  for (size_t word = 0; word < bucket.word_count(); ++word)
    CLING_ASSERT((bucket.free_slots_in_word(word) & ~bucket.slots_in_word(word)) == 0);
  const Bucket::State state = bucket.state;
  CLING_ASSERT((state != kHot && state != kShelved) || bucket.is_wholly_free());
  CLING_ASSERT((state == kShelved) == (bucket.bin == nullptr));
  CLING_ASSERT(state == kShelved || bucket.bin.load()->key == bucket.key);
}

}  // namespace

void ThreadHeap::validate() const {
  size_t hot_bytes = 0;
  bins_.for_each([&](Bin& bin) {
    CLING_ASSERT(bin.heap == this && &bins_.find(bin.key) == &bin);
    CLING_ASSERT(bin.current == nullptr || bin.current->state == kCurrent);
    for (Bucket* it = bin.partial.front(); it != nullptr; it = bin.partial.after(*it))
      CLING_ASSERT(it->state == kPartial && it->bin == &bin && it->count_free() > 0);
    for (Bucket* it = bin.hot.front(); it != nullptr; it = bin.hot.after(*it)) {
      CLING_ASSERT(it->state == kHot && it->bin == &bin);
      hot_bytes += it->resident_bytes();
    }
  });
  CLING_ASSERT(hot_bytes == retention_.hot_bytes());
}

void validate() {
  threads::lock_all();
  threads::for_each_heap([](ThreadHeap& heap) { heap.validate(); });
  central::for_each_bucket([](Bucket& bucket) { validate_bucket(bucket); });
  threads::unlock_all();
}

}  // namespace cling::heap
