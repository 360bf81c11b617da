#include "modes/detect/own_pages.h"

#include <algorithm>
#include <cstring>

#include "heap/page_bank.h"
#include "os/pages.h"
#include "support/options.h"

namespace cling::detect {
namespace {

using guard::Guard;
using guard::Life;

constexpr size_t kLeastCanary = guard::PagedObject::kLeastCanary;

bool is_small(size_t size) { return size <= os::page_size() / 2; }

Extent room_of(heap::Slot slot) {
  const heap::Bucket& bucket = *slot.bucket;
  return bucket.is_range() ? bucket.extent()
                           : Extent::at(bucket.address_of_slot(slot.index), bucket.slot_size());
}

heap::Slot slot_of(uintptr_t address) {
  return *heap::find_slot(address);  // NOLINT(bugprone-unchecked-optional-access)
}

}  // namespace

// Where an object and its fence lie in their slot.
struct OwnPages::Plan {
  Bounds fence;
  size_t offset;
  size_t size;

  static Plan make(const heap::Request& request, Placing placing) {
    const size_t page = os::page_size();
    const bool can_fence = placing == Placing::kChosen || guard::has_regions(os::Sharing::kPrivate);
    const Bounds fence = can_fence ? options.bounds : Bounds::kNone;
    const size_t alignment = std::max(request.alignment, heap::kMinimumAlignment);
    Plan plan{fence, align_up(fence == Bounds::kBefore ? page : kLeastCanary, alignment),
              request.size};
    if (fence == Bounds::kAfter && placing != Placing::kGrowing)
      plan.offset = align_down(plan.end_of_pages() - plan.size, alignment);
    return plan;
  }

  size_t end_of_pages() const {
    return align_up(offset + size + (fence == Bounds::kAfter ? 0 : kLeastCanary), os::page_size());
  }
  size_t footprint() const {
    return end_of_pages() + (fence == Bounds::kAfter ? os::page_size() : 0);
  }
};

Extent OwnPages::Record::fence_page() const {
  const size_t page = os::page_size();
  return Extent::at(options.bounds == Bounds::kAfter ? object.pages.end : object.pages.begin - page,
                    page);
}

OwnPages::Record* OwnPages::record_of(heap::Slot slot) {
  const auto* records = slot.bucket->attachments.find<PageRecords>();
  return records == nullptr ? nullptr : tail_of<Record>(*records) + slot.index;
}

OwnPages::Record* OwnPages::record_at(uintptr_t address) {
  const std::optional<heap::Slot> slot = heap::find_slot(address);
  return slot ? record_of(*slot) : nullptr;
}

template <class Visit>
void OwnPages::for_each_record(Visit visit) const {
  for (const PageRecords* records = newest_; records != nullptr; records = records->older)
    for (Record& record : std::span(tail_of<Record>(*records), records->bucket.slot_count))
      visit(record);
}

OwnPages::Record* OwnPages::make_record(heap::Slot slot) {
  if (Record* record = record_of(slot)) return record;
  const os::Hold hold(lock_);
  if (record_of(slot) == nullptr && attach(*slot.bucket) != nullptr) {
    const auto* records = slot.bucket->attachments.add<PageRecords>(
        slot.bucket->slot_count * sizeof(Record), *slot.bucket, newest_.load());
    if (records != nullptr) newest_ = records;
  }
  return record_of(slot);
}

size_t OwnPages::most_small_objects() {
  return std::min<size_t>(32'768, 512 * kMiB / os::page_size());
}

bool OwnPages::refuses(size_t size) const {
  return is_small(size) && small_objects_ >= most_small_objects();
}

void* OwnPages::allocate(const heap::Request& request, guard::StackId stack, Placing placing) {
  if (request.alignment > heap::kLargestObject) return nullptr;
  const Plan plan = Plan::make(request, placing);
  // The heap would write to all of a slot, but spares the pages of a range.
  const bool is_range = plan.footprint() > heap::kLargestSlot;
  void* base =
      heap::page_bank::allocate({.site = request.site,
                                 .is_zeroed = request.is_zeroed && is_range,
                                 .size = plan.footprint(),
                                 .alignment = std::max(request.alignment, os::page_size())});
  if (base == nullptr) return nullptr;
  void* object = track(address_of(base), plan, stack, placing == Placing::kChosen);
  if (object == nullptr) heap::release(base);
  if (object != nullptr && request.is_zeroed && !is_range) std::memset(object, 0, request.size);
  return object;
}

void* OwnPages::track(uintptr_t base, const Plan& plan, guard::StackId stack, bool is_chosen) {
  const heap::Slot slot = slot_of(base);
  Record* record = make_record(slot);
  if (record == nullptr) return nullptr;
  record->is_chosen = is_chosen;
  record->object.begin(put_fence(*record, base, plan), Extent::at(base + plan.offset, plan.size),
                       stack);
  const os::Hold hold(lock_);
  if (is_small(plan.size)) ++small_objects_;
  if (is_chosen) budget_.take(slot.bucket->site());
  return pointer_to(record->object.address);
}

// Returns the pages that stay open. A fence that cannot be had leaves its page to the canary.
Extent OwnPages::put_fence(Record& record, uintptr_t base, const Plan& plan) {
  const Extent all = Extent::at(base, plan.footprint());
  record.fence = Guard::kNone;
  if (plan.fence == Bounds::kNone) return all;
  const size_t page = os::page_size();
  const bool is_after = plan.fence == Bounds::kAfter;
  const Extent fence =
      Extent::at((is_after ? all.end : align_down(base + plan.offset, page)) - page, page);
  record.fence = record.is_chosen ? fences_.install(fence) : fences_.install_region(fence);
  if (record.fence == Guard::kNone) return all;
  return is_after ? Extent{base, fence.begin} : Extent{fence.end, all.end};
}

bool OwnPages::lift_fence(Record& record) {
  if (!fences_.remove(record.fence_page(), record.fence)) return false;
  record.fence = Guard::kNone;
  return true;
}

size_t OwnPages::release(const guard::Tracked& object, guard::StackId stack) {
  const heap::Slot slot = slot_of(object.address);
  Record& record = *record_of(slot);
  lock_.lock();
  const bool is_first = record.object.begin_release(stack);
  lock_.unlock();
  if (!is_first) {
    object.report_double_free();
    return 0;
  }

  const Extent room = room_of(slot);
  const size_t used = slot.bucket->slot_size();
  const bool is_banked =
      used >= heap::page_bank::kSmallestObject || heap::page_bank::has_loan(*slot.bucket);
  // A region would move to the bank with the pages. Otherwise it can wait for the sweep.
  if ((is_banked || record.fence == Guard::kProtection) && lift_fence(record) && is_banked)
    static_cast<void>(heap::page_bank::deposit(*slot.bucket, used));
  const Guard guard = guards_.install(room);
  if (guard == Guard::kRegion && record.fence == Guard::kRegion) record.fence = Guard::kNone;
  record.object.end_release(guard == Guard::kNone ? record.object.pages : room, guard);

  const os::Hold hold(lock_);
  if (is_small(object.size)) --small_objects_;
  if (record.is_chosen) budget_.give_back(slot.bucket->site());
  static_cast<void>(add(*scan::RetiredSlots::of(*slot.bucket), slot.index));
  return room.size();
}

// It stays if it still ends in its last page.
bool OwnPages::resize(const guard::Tracked& object, size_t size) {
  Record& record = *record_at(object.address);
  const Extent pages = record.object.pages;
  const Plan plan{record.fence == Guard::kNone ? Bounds::kNone : options.bounds,
                  object.address - pages.begin, size};
  if (plan.end_of_pages() != pages.size() || is_small(size) != is_small(object.size)) return false;
  const os::Hold hold(lock_);
  record.object.resize(pages, size);
  return true;
}

void* OwnPages::resize_or_copy(const guard::Tracked& object, size_t size, guard::StackId stack) {
  const heap::Slot slot = slot_of(object.address);
  Record& record = *record_of(slot);
  const uintptr_t base = room_of(slot).begin;
  const Plan old{record.fence == Guard::kNone ? Bounds::kNone : options.bounds,
                 object.address - base, object.size};
  const Plan plan{old.fence, old.offset, size};
  if (!lift_fence(record)) return nullptr;
  {
    // The pages of its canary may go, while another thread exits.
    const os::Hold hold(lock_);
    record.object.is_excused = true;
  }
  void* resized = heap::resize_or_copy(pointer_to(base), plan.footprint());
  if (resized == nullptr || address_of(resized) == base) {
    const Plan& now = resized == nullptr ? old : plan;
    const Extent pages = put_fence(record, base, now);
    const os::Hold hold(lock_);
    record.object.resize(pages, now.size);
    return resized == nullptr ? nullptr : pointer_to(object.address);
  }
  if (void* copy = track(address_of(resized), plan, guard::stored_stacks.share(stack), false))
    return copy;
  // With no record it is a plain object of the pool heap.
  guard::stored_stacks.drop(stack);
  return std::memmove(resized, static_cast<char*>(resized) + plan.offset,
                      std::min(size, object.size));
}

std::optional<guard::Tracked> OwnPages::find(uintptr_t address) {
  const Record* record = record_at(address);
  return record == nullptr ? std::nullopt : record->object.describe();
}

void OwnPages::annotate(const guard::Tracked& object) {
  record_at(object.address)->object.annotate(object);
}

void OwnPages::for_each_live(guard::Tracker::Visitor visit) const {
  for_each_record([&](const Record& record) {
    const std::optional<guard::Tracked> object = record.object.describe();
    if (object && object->life == Life::kLive) visit(*object, object->address);
  });
}

void OwnPages::check_canary(const guard::Tracked& object) {
  record_at(object.address)->object.check_canary();
}

void OwnPages::check_at_exit() {
  if (guard::is_stuck(lock_)) return;
  for_each_record([this](Record& record) { record.object.check_at_exit(lock_); });
}

Extent OwnPages::pages_to_open(const Access& access) {
  Record* record = record_at(access.address);
  if (record == nullptr) return {};
  record->object.is_opened = true;
  const size_t page = os::page_size();
  return record->object.life == Life::kLive ? Extent::at(align_down(access.address, page), page)
                                            : room_of(slot_of(access.address));
}

bool OwnPages::is_fence(Extent pages) {
  const Record* record = pages.size() == os::page_size() ? record_at(pages.begin) : nullptr;
  return record != nullptr && record->object.life == Life::kLive && record->fence != Guard::kNone &&
         record->fence_page() == pages;
}

void OwnPages::correct(heap::Bucket& bucket, heap::Census& census) {
  RetiredSet::correct(bucket, census);
  for (size_t index = 0; index < bucket.slot_count; ++index) {
    const Record* record = record_of({&bucket, index});
    if (record == nullptr || record->object.life != Life::kLive) continue;
    // Other threads may have been at work since the bucket was counted.
    const size_t unused = bucket.slot_size() - std::min(record->object.size, bucket.slot_size());
    census.live_bytes -= std::min(unused, census.live_bytes);
  }
}

bool OwnPages::condemn(scan::Filter& filter) {
  const os::Hold hold(lock_);
  for_each_bucket([&](const scan::RetiredSlots& slots) { filter.add(slots.bucket.extent()); });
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
    if (!slots.is_condemned(index)) continue;
    const heap::Slot slot{&slots.bucket, index};
    Record& record = *record_of(slot);
    if (!lift_fence(record) || !record.object.reopen(room_of(slot), guards_)) slots.spare(index);
  }
  return release_condemned(slots);
}

}  // namespace cling::detect
