#include "scan/retired.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "heap/central.h"

namespace cling::scan {
namespace {

constexpr size_t kBucketsPerStep = 64;

}  // namespace

bool RetiredSlots::is_wholly_retired() const {
  for (size_t word = 0; word < bucket.word_count(); ++word)
    if (retired()[word] != bucket.slots_in_word(word)) return false;
  return true;
}

bool RetiredSlots::is_wholly_condemned() const {
  for (size_t word = 0; word < bucket.word_count(); ++word)
    if (condemned()[word] != bucket.slots_in_word(word)) return false;
  return true;
}

void RetiredSlots::spare_all() { std::fill_n(condemned(), bucket.word_count(), uint64_t{0}); }

RetiredSlots* RetiredSet::attach_new(heap::Bucket& bucket) {
  return bucket.attachments.add<RetiredSlots>(2 * bucket.word_count() * sizeof(uint64_t), bucket);
}

void RetiredSet::list(RetiredSlots& slots) {
  if (slots.is_listed_.exchange(true)) return;
  slots.next_listed_ = listed_;
  while (!listed_.compare_exchange_weak(slots.next_listed_, &slots)) {
  }
}

void RetiredSet::correct(const heap::Bucket& bucket, heap::Census& census) {
  const RetiredSlots* slots = RetiredSlots::of(bucket);
  size_t count = 0;
  for (size_t word = 0; slots != nullptr && word < bucket.word_count(); ++word)
    count += heap::count_bits(slots->retired_in_word(word));
  // Other threads may have been at work since the bucket was counted.
  const size_t bytes = std::min(count * bucket.slot_size(), census.live_bytes);
  census.live_objects -= std::min(count, census.live_objects);
  census.live_bytes -= bytes;
  census.free_bytes += bytes;
}

void RetiredSet::for_each_bucket(Callback<void(RetiredSlots&)> visit) const {
  for (RetiredSlots* slots = listed_; slots != nullptr; slots = slots->next_listed_) visit(*slots);
}

// Null if the bucket has no retired slot.
RetiredSlots* RetiredSet::condemn_next() {
  RetiredSlots& slots = *std::exchange(to_condemn_, to_condemn_->next_listed_);
  // This comes first: a slot that the loop below misses then lists the bucket again.
  slots.is_listed_ = false;
  size_t count = 0;
  for (size_t word = 0; word < slots.bucket.word_count(); ++word) {
    slots.condemned()[word] = slots.retired()[word].load();
    count += heap::count_bits(slots.condemned()[word]);
  }
  if (count == 0) return nullptr;
  slots.condemned_count_ = static_cast<uint16_t>(count);
  slots.is_pinned_ = false;
  slots.next_condemned_ = std::exchange(condemned_, &slots);
  ++condemned_buckets_;
  return &slots;
}

void RetiredSet::condemn_all() {
  condemned_buckets_ = 0;
  buckets_per_step_ = SIZE_MAX;
  for (to_condemn_ = listed_.exchange(nullptr); to_condemn_ != nullptr;) condemn_next();
}

void RetiredSet::for_each_condemned_bucket(Callback<void(RetiredSlots&)> visit) const {
  for (RetiredSlots* slots = condemned_; slots != nullptr; slots = slots->next_condemned_)
    visit(*slots);
}

bool RetiredSet::condemn(Filter& filter) {
  if (!has_more_) {
    if (!filter.reset(heap::central::reserved_bytes(), std::countr_zero(heap::kMinimumAlignment)))
      return false;
    condemned_buckets_ = scattered_bytes_ = 0;
    buckets_per_step_ = kBucketsPerStep;
    to_condemn_ = listed_.exchange(nullptr);
  }
  for (size_t count = 0; count < buckets_per_step_ && to_condemn_ != nullptr; ++count) {
    const RetiredSlots* slots = condemn_next();
    if (slots == nullptr) continue;
    const heap::Bucket& bucket = slots->bucket;
    // A range that has shrunk may have left pointers anywhere in its blocks.
    if (slots->is_wholly_condemned()) {
      filter.add(bucket.extent());
      continue;
    }
    scattered_bytes_ += slots->condemned_count_ * bucket.slot_size();
    for (size_t word = 0; word < bucket.word_count(); ++word)
      for_each_run(bucket, word, slots->condemned()[word], [&](Extent run) { filter.add(run); });
  }
  has_more_ = to_condemn_ != nullptr;
  return has_more_ || condemned_ != nullptr;
}

void RetiredSet::mark(uintptr_t address) {
  const heap::Bucket* bucket = heap::block_map.find(address);
  RetiredSlots* slots = bucket == nullptr ? nullptr : RetiredSlots::of(*bucket);
  if (slots == nullptr) return;
  const std::optional<heap::Slot> slot = heap::find_slot(address);
  if (!slot || !slots->is_condemned(slot->index)) return;
  slots->condemned()[slot->index / heap::kSlotsPerWord].clear(heap::Bucket::bit_of(slot->index));
  slots->is_pinned_ = true;
}

void RetiredSet::for_each_live_part(Extent pages, Callback<void(Extent)> visit) const {
  const auto dead_slots = [](const heap::Bucket& bucket, size_t word) {
    const RetiredSlots* slots = RetiredSlots::of(bucket);
    return bucket.free_slots_in_word(word) | (slots == nullptr ? 0 : slots->retired_in_word(word));
  };
  scan::for_each_live_part(pages, leftovers_, dead_slots, visit);
}

Target::Swept RetiredSet::sweep(bool complete, Callback<size_t(RetiredSlots&)> sweep_bucket) {
  Swept swept;
  for (size_t count = 0; count < buckets_per_step_ && condemned_ != nullptr; ++count) {
    RetiredSlots& slots = *std::exchange(condemned_, condemned_->next_condemned_);
    // A range has another size once it is handed out again.
    const size_t slot_size = slots.bucket.slot_size();
    if (!complete) slots.spare_all();
    const size_t released = sweep_bucket(slots);
    swept.reclaimed_bytes += released * slot_size;
    swept.pinned_bytes += (slots.condemned_count_ - released) * slot_size;
    if (released != slots.condemned_count_) list(slots);
  }
  has_more_ = condemned_ != nullptr;
  return swept;
}

size_t RetiredSet::release_condemned(RetiredSlots& slots) {
  size_t count = 0;
  bool needs_refiling = false;
  for (size_t word = 0; word < slots.bucket.word_count(); ++word) {
    const uint64_t condemned = slots.condemned()[word];
    if (condemned == 0) continue;
    slots.condemned()[word] = 0;
    count += heap::count_bits(condemned);
    // In the other order, the slot's next object could be freed in between, and seem freed twice.
    slots.retired()[word] &= ~condemned;
    needs_refiling |= slots.bucket.free_remotely(word, condemned);
  }
  if (needs_refiling) heap::ThreadHeap::refile_anywhere(slots.bucket);
  return count;
}

}  // namespace cling::scan
