#include "heap/validate.h"

#include "heap/block_map.h"
#include "heap/central.h"
#include "heap/commons.h"
#include "heap/shared_pool.h"
#include "heap/threads.h"

namespace cling::heap {
namespace {

using enum Bucket::State;

template <class Buckets, class Visit>
void for_each_in(const Buckets& buckets, Visit visit) {
  for (Bucket* it = buckets.front(); it != nullptr; it = buckets.after(*it)) visit(*it);
}

void validate_bucket(const Bucket& bucket) {
  const Extent extent = bucket.extent();
  CLING_ASSERT(block_map.find(extent.begin) == &bucket);
  CLING_ASSERT(block_map.find(extent.end - 1) == &bucket);
  CLING_ASSERT(bucket.slot_count > 0 && bucket.slot_count <= kMostSlots);
  CLING_ASSERT(bucket.slot_count * bucket.slot_size() <= extent.size());
  CLING_ASSERT(bucket.resident_bytes() <= bucket.blocks * kBlockSize);
  for (size_t word = 0; word < bucket.word_count(); ++word)
    CLING_ASSERT((bucket.free_slots_in_word(word) & ~bucket.slots_in_word(word)) == 0);

  const Bucket::State state = bucket.state;
  const ThreadHeap* holder = bucket.holder;
  const ThreadHeap* fast_owner = bucket.fast_owner;
  CLING_ASSERT(fast_owner == nullptr || (fast_owner == holder && bucket.lender == holder));
  CLING_ASSERT(holder == nullptr || state != kWaiting);
  CLING_ASSERT(holder == nullptr || bucket.lender == nullptr || bucket.lender == holder);
  CLING_ASSERT(holder == nullptr || (state != kShelved && state != kDrained));
  CLING_ASSERT((state != kHot && state != kShelved) || bucket.is_wholly_free());
  CLING_ASSERT(state != kShelved || bucket.resident_bytes() == 0);
  CLING_ASSERT(state != kHot || !bucket.is_starter());
  const bool is_current = state == kCurrent || state == kDrained;
  const bool is_listed = bucket.links.next != nullptr;
  // recover_addresses moves shelved buckets between lists of its own.
  CLING_ASSERT(state == kShelved || is_listed == (!is_current && state != kFull));
  const bool may_be_queued = holder == nullptr || !bucket.is_starter();
  const bool must_be_queued = may_be_queued && (is_current || state == kPartial || state == kHot);
  CLING_ASSERT(state == kWaiting || (bucket.age.next != nullptr) == must_be_queued);
  const bool has_bin = holder != nullptr && &holder->find_bin(bucket.key) != &no_bin;
  CLING_ASSERT(has_bin || commons::has_pool(bucket.key));
  CLING_ASSERT(has_bin || holder == nullptr || state == kFull);
}

void validate_list(const BucketList& list, BinKey key, const ThreadHeap* holder) {
  for_each_in(list, [=](const Bucket& bucket) {
    CLING_ASSERT(bucket.key == key && bucket.holder == holder && bucket.count_free() > 0);
  });
}

void validate_stock(Stock stock, BinKey key, const ThreadHeap* holder) {
  for (const BucketList* list : {&stock.partial, &stock.idle}) {
    validate_list(*list, key, holder);
    for_each_in(*list, [&](const Bucket& bucket) { CLING_ASSERT(&stock.list_of(bucket) == list); });
  }
}

}  // namespace

void Spares::validate(const ThreadHeap* holder) const {
  size_t bytes = 0;
  for (const Queue& queue : queues_) {
    CLING_ASSERT(queue.has_any == !queue.buckets.empty());
    for_each_in(queue.buckets, [&](const Bucket& bucket) {
      CLING_ASSERT(bucket.holder == holder);
      CLING_ASSERT(&queue == &queues_[queue_of(bucket)]);
      bytes += bucket.resident_bytes();
    });
  }
  CLING_ASSERT(bytes == bytes_);
}

void SharedPool::validate() const {
  CLING_ASSERT(current_ == nullptr || (current_->holder == nullptr && current_->key == key_));
  validate_stock(stock_, key_, nullptr);
  for (const BucketList* list : {&starters_, &lent_, &waiting_, &shelf_})
    validate_list(*list, key_, nullptr);
  for_each_in(starters_, [](const Bucket& bucket) { CLING_ASSERT(bucket.is_starter()); });
  for_each_in(lent_, [](const Bucket& bucket) {
    CLING_ASSERT(bucket.lender != nullptr && bucket.has_remote_bits());
  });
  for_each_in(waiting_, [](const Bucket& bucket) { CLING_ASSERT(bucket.state == kWaiting); });
  for_each_in(shelf_, [](const Bucket& bucket) { CLING_ASSERT(bucket.state == kShelved); });
}

void ThreadHeap::validate() const {
  spares_.validate(this);
  bins_.for_each([this](Bin& bin) {
    CLING_ASSERT(&bins_.find(bin.key) == &bin);
    validate_stock(bin.stock, bin.key, this);
    const Bucket* current = bin.current;
    CLING_ASSERT(current == nullptr ||
                 (current->state == kCurrent && current->holder == this &&
                  current->key == bin.key && current->slot_size() == bin.slot_size));
  });
  for_each_in(currents_, [this](const Bucket& bucket) {
    CLING_ASSERT(bins_.find(bucket.key).current == &bucket);
  });
}

void validate() {
  threads::lock_all();
  threads::for_each_heap([](ThreadHeap& heap) { heap.validate(); });
  commons::validate();
  central::for_each_bucket([](Bucket& bucket) { validate_bucket(bucket); });
  threads::unlock_all();
}

}  // namespace cling::heap
