#include "modes/detect/own_pages.h"

#include <algorithm>
#include <cstring>

#include "heap/huge_pages.h"
#include "heap/page_bank.h"
#include "os/pages.h"

namespace cling::detect {
namespace {

using guard::Guard;
using guard::Life;

bool is_small(size_t size) { return size <= os::page_size() / 2; }

Extent pages_of(heap::Slot slot) {
  const heap::Bucket& bucket = *slot.bucket;
  return bucket.is_range() ? bucket.extent()
                           : Extent::at(bucket.address_of_slot(slot.index), bucket.slot_size());
}

heap::Slot slot_of(const guard::Tracked& object) {
  return heap::live_slot(pointer_to(object.address), Operation::kFree);
}

}  // namespace

OwnPages::Record* OwnPages::record_of(heap::Slot slot) {
  const auto* records = slot.bucket->attachments.find<PageRecords>();
  return records == nullptr ? nullptr : tail_of<Record>(*records) + slot.index;
}

size_t OwnPages::most_small_objects() {
  return std::min<size_t>(32'768, 512 * kMiB / os::page_size());
}

bool OwnPages::refuses(size_t size) const {
  return is_small(size) && small_objects_ >= most_small_objects();
}

void* OwnPages::allocate(const heap::Request& request, guard::StackId stack) {
  void* object =
      heap::page_bank::allocate({.site = request.site,
                                 .is_zeroed = request.is_zeroed,
                                 .size = request.size,
                                 .alignment = std::max(request.alignment, os::page_size())});
  if (object == nullptr || track(object, request.size, stack)) return object;
  heap::release(object);
  return nullptr;
}

bool OwnPages::track(void* object, size_t size, guard::StackId stack) {
  const heap::Slot slot = heap::live_slot(object, Operation::kUsableSize);
  const os::Hold hold(lock_);
  if (record_of(slot) == nullptr && attach(*slot.bucket) != nullptr) {
    const auto* records = slot.bucket->attachments.add<PageRecords>(
        slot.bucket->slot_count * sizeof(Record), *slot.bucket, newest_.load());
    if (records != nullptr) newest_ = records;
  }
  Record* record = record_of(slot);
  if (record == nullptr) return false;
  record->size = size;
  record->allocation = stack;
  record->release = 0;
  record->origin = {};
  record->life = Life::kLive;
  if (is_small(size)) ++small_objects_;
  return true;
}

size_t OwnPages::release(const guard::Tracked& object, guard::StackId stack) {
  const heap::Slot slot = slot_of(object);
  Record& record = *record_of(slot);
  if (!object.begin_release(record.life)) {
    guard::stored_stacks.drop(stack);
    return 0;
  }
  record.release = stack;

  const Extent pages = pages_of(slot);
  if (record.size >= heap::page_bank::kSmallestObject || heap::page_bank::has_loan(*slot.bucket))
    static_cast<void>(heap::page_bank::deposit(*slot.bucket, record.size));
  const Guard guard = guards_.install(pages);
  if (guard == Guard::kNone) heap::return_pages(pages);

  const os::Hold hold(lock_);
  if (is_small(record.size)) --small_objects_;
  record.guard = guard;
  record.life = Life::kDead;
  static_cast<void>(add(*scan::RetiredSlots::of(*slot.bucket), slot.index));
  return pages.size();
}

bool OwnPages::resize(const guard::Tracked& object, size_t size) {
  const heap::Slot slot = slot_of(object);
  const size_t room = slot.bucket->slot_size();
  if (!heap::stays_in_place(size, object.size, room) || is_small(size) != is_small(object.size))
    return false;
  record_of(slot)->size = size;
  return true;
}

void* OwnPages::resize_or_copy(const guard::Tracked& object, size_t size, guard::StackId stack) {
  void* resized = heap::resize_or_copy(pointer_to(object.address), size);
  if (address_of(resized) == object.address)
    record_of(slot_of(object))->size = size;
  else if (resized != nullptr && stack != 0 && track(resized, size, stack))
    return resized;
  guard::stored_stacks.drop(stack);
  return resized;
}

std::optional<guard::Tracked> OwnPages::find(uintptr_t address) {
  const std::optional<heap::Slot> slot = heap::find_slot(address);
  const Record* record = slot ? record_of(*slot) : nullptr;
  const Life life = record == nullptr ? Life::kUnused : record->life.load();
  if (life == Life::kUnused) return std::nullopt;
  return guard::Tracked{pages_of(*slot).begin, record->size,    life,
                        record->allocation,    record->release, record->origin};
}

void OwnPages::set_origin(const guard::Tracked& object, guard::Origin origin) {
  record_of(slot_of(object))->origin = origin;
}

void OwnPages::for_each_live(guard::Tracker::Visitor visit) const {
  for (const PageRecords* records = newest_; records != nullptr; records = records->older) {
    for (size_t index = 0; index < records->bucket.slot_count; ++index) {
      const std::optional<guard::Tracked> object = find(records->bucket.address_of_slot(index));
      if (object && object->life == Life::kLive) visit(*object, object->address);
    }
  }
}

Extent OwnPages::pages_to_open(const guard::Tracked& object) {
  const std::optional<heap::Slot> slot = heap::find_slot(object.address);
  if (!slot) return {};
  record_of(*slot)->is_opened = true;
  return pages_of(*slot);
}

void OwnPages::correct(heap::Bucket& bucket, heap::Census& census) {
  RetiredSet::correct(bucket, census);
  for (size_t index = 0; index < bucket.slot_count; ++index) {
    const Record* record = record_of({&bucket, index});
    if (record == nullptr || record->life != Life::kLive) continue;
    // Other threads may have been at work since the bucket was counted.
    const size_t unused = bucket.slot_size() - std::min(record->size, bucket.slot_size());
    census.live_bytes -= std::min(unused, census.live_bytes);
  }
}

bool OwnPages::condemn(scan::Filter& filter) {
  const os::Hold hold(lock_);
  for_each_bucket([&](const scan::RetiredSlots& slots) {
    const Extent extent = slots.bucket.extent();
    filter.add({extent.begin, extent.end + 1});
  });
  condemn_all();
  return condemned_buckets() != 0;
}

scan::Target::Swept OwnPages::sweep(bool complete) {
  const os::Hold hold(lock_);
  const Swept swept = RetiredSet::sweep(
      complete, [this](scan::RetiredSlots& slots) { return sweep_bucket(slots); });
  guards_after_sweep_ = guards_.budget_spent();
  return swept;
}

size_t OwnPages::sweep_bucket(scan::RetiredSlots& slots) {
  for (size_t index = 0; index < slots.bucket.slot_count; ++index) {
    if ((slots.condemned_in_word(index / heap::kSlotsPerWord) & heap::Bucket::bit_of(index)) == 0)
      continue;
    const heap::Slot slot{&slots.bucket, index};
    Record& record = *record_of(slot);
    if (!guards_.remove(pages_of(slot), record.guard)) {
      slots.spare(index);
      continue;
    }
    if (const Extent pages = pages_of(slot);
        record.is_opened.exchange(false) && !os::discard(pages))
      std::memset(pointer_to(pages.begin), 0, pages.size());
    record.life = Life::kUnused;
    guard::stored_stacks.drop(record.allocation);
    guard::stored_stacks.drop(record.release);
  }
  return release_condemned(slots);
}

}  // namespace cling::detect
