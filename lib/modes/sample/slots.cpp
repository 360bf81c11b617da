#include "modes/sample/slots.h"

#include <algorithm>

#include "os/pages.h"
#include "scan/filter.h"

namespace cling::sample {
namespace {

using guard::Guard;
using guard::Life;
using guard::stored_stacks;

// While there are addresses to spare, a freed object stays guarded for this many later samples.
constexpr uint64_t kShortestDelay = 256;
constexpr size_t kPagesAhead = 128;

size_t pages_in(size_t bytes) { return bytes / os::page_size(); }

size_t slot_size_for(size_t size) { return align_up(std::max<size_t>(size, 1), os::page_size()); }

}  // namespace

Slots::Slot* Slots::slot_at(uintptr_t address) const {
  const auto* entry = holds(address) ? slots_.find(pages_in(address - area_.begin)) : nullptr;
  return entry == nullptr ? nullptr : entry->load();
}

Slots::Slots(Extent area, bool needs_scan)
    : area_(area),
      unused_{area.begin + os::page_size(), area.end},
      ahead_end_(unused_.begin),
      needs_scan_(needs_scan) {}

std::optional<guard::Tracked> Slots::find(uintptr_t address) const {
  if (!holds(address)) return std::nullopt;
  const Slot* slot = slot_at(address + os::page_size() / 2);
  if (slot == nullptr) slot = slot_at(address);
  return slot == nullptr ? std::nullopt : slot->object.describe();
}

bool Slots::handle_fault(const Access& access) const {
  const size_t page = os::page_size();
  // The pages after the last slot are guarded too.
  std::optional<guard::Tracked> object;
  for (uintptr_t at = access.address; !object && holds(at); at -= page) object = find(at);
  if (!object) return false;
  guard::PagedObject& record = slot_at(object->address)->object;
  const bool is_inside = record.pages.contains(access.address);
  const Extent pages =
      is_inside ? record.pages : Extent::at(align_down(access.address, page), page);
  record.is_opened = true;
  if (is_inside || object->life != Life::kLive) return object->handle_fault(access, pages);
  object->handle_overflow(access, pages);
  return true;
}

void* Slots::allocate(const heap::Request& request, bool meets_upper_guard) {
  const size_t page = os::page_size();
  if (request.size > kLargestSlotPages * page || request.alignment > page) return nullptr;
  Group& group = group_of(request.site);
  const size_t pages = pages_in(slot_size_for(request.size));
  const auto fits = [&] {
    return live_pages_ + pages <= kLivePages && group.live_pages < kLivePagesPerSite;
  };
  const guard::StackId stack = fits() ? stored_stacks.add_current(request.site) : 0;
  if (stack == 0) return nullptr;

  const os::Hold hold(lock_);
  Slot* slot = fits() ? take(request, meets_upper_guard) : nullptr;
  if (slot == nullptr) {
    stored_stacks.drop(stack);
    return nullptr;
  }
  guard::PagedObject& object = slot->object;
  object.begin(object.pages, Extent::at(object.address, request.size), stack);
  group.live_pages = group.live_pages + pages;
  live_pages_ = live_pages_ + pages;
  live_objects_ = live_objects_ + 1;
  live_bytes_ = live_bytes_ + request.size;
  return pointer_to(object.address);
}

Slots::Slot* Slots::take(const heap::Request& request, bool meets_upper_guard) {
  const size_t size = slot_size_for(request.size);
  const size_t alignment = std::max(request.alignment, heap::kMinimumAlignment);
  const size_t highest = align_down(size - std::max<size_t>(request.size, 1), alignment);
  const size_t wanted = meets_upper_guard ? highest : 0;
  // The second half of the addresses is for sites that have no slot to use again. From then on
  // any will do in which the object fits.
  const bool can_wait = unused_.size() > area_.size() / 2;
  const auto serves = [&](const Slot& slot) {
    const size_t offset = slot.object.address - slot.object.pages.begin;
    return slot.is_reusable && slot.site == request.site && slot.object.pages.size() == size &&
           (offset == wanted || (!can_wait && offset <= highest && offset % alignment == 0));
  };
  auto& freed = group_of(request.site).freed;
  Slot* oldest = freed.front();
  while (oldest != nullptr && !serves(*oldest)) oldest = freed.after(*oldest);
  if (oldest == nullptr || (can_wait && frees_ - oldest->freed_at < kShortestDelay))
    return carve(request.site, size, wanted);
  if (!oldest->object.reopen(oldest->object.pages, guards_)) return nullptr;
  freed.remove(*oldest);
  return oldest;
}

Slots::Slot* Slots::carve(Site site, size_t size, size_t offset) {
  const Extent pages = Extent::at(unused_.begin, size);
  const size_t first = pages_in(pages.begin - area_.begin);
  const size_t guard = first + pages_in(size);
  if (size >= unused_.size() || slots_.make(first) == nullptr || slots_.make(guard) == nullptr ||
      !open_unused(pages))
    return nullptr;
  Slot* slot = meta_heap::create<Slot>();
  if (slot == nullptr) return nullptr;
  slot->object.pages = pages;
  slot->object.address = pages.begin + offset;
  slot->site = site;
  slot->is_among_regions = ahead_ == Guard::kRegion;
  for (size_t index = first; index <= guard; ++index) slots_[index] = slot;
  unused_.begin = pages.end + os::page_size();
  return slot;
}

// The unused addresses get their guard many pages at a time. What no slot takes of them keeps it.
bool Slots::open_unused(Extent pages) {
  if (pages.end >= ahead_end_) {
    const Extent rest{pages.begin, ahead_end_};
    const Extent more = area_.within(Extent::at(pages.begin, kPagesAhead * os::page_size()));
    if (ahead_ == Guard::kRegion && !rest.empty() && !guards_.remove(rest, ahead_)) return false;
    ahead_end_ = pages.begin;
    if (!os::open(more)) return false;
    // The kernel merges the parts of a mapping again only if it had a page before it was split.
    *pointer_to<volatile char>(more.begin) = 0;
    // A scan would try to read each page of a guard region, but passes over a closed mapping.
    ahead_ = needs_scan_ ? guards_.install_protection(more) : guards_.install(more);
    if (ahead_ == Guard::kNone) return false;
    ahead_end_ = more.end;
  }
  return ahead_ == Guard::kRegion ? guards_.remove(pages, ahead_) : os::open(pages);
}

void Slots::release(const guard::Tracked& object) {
  Slot& slot = *slot_at(object.address);
  const Extent room = slot.object.pages;
  const guard::StackId stack = stored_stacks.add_current();
  lock_.lock();
  if (!slot.object.begin_release(stack)) {
    lock_.unlock();
    return object.report_double_free();
  }

  // Between closed pages, a guard region would stay a mapping of its own.
  slot.object.end_release(
      room, slot.is_among_regions ? guards_.install(room) : guards_.install_protection(room));
  slot.is_reusable = !needs_scan_;
  slot.freed_at = ++frees_;
  Group& group = group_of(slot.site);
  group.freed.push_back(slot);
  const size_t pages = pages_in(room.size());
  group.live_pages = group.live_pages - pages;
  live_pages_ = live_pages_ - pages;
  live_objects_ = live_objects_ - 1;
  live_bytes_ = live_bytes_ - object.size;
  pages_since_scan_ = pages_since_scan_ + pages + 1;
  lock_.unlock();
}

template <class Visit>
void Slots::for_each_slot(Visit visit) const {
  const size_t page = os::page_size();
  for (Slot* slot = slot_at(area_.begin + page); slot != nullptr;
       slot = slot_at(slot->object.pages.end + page))
    visit(*slot);
}

void Slots::for_each_live(guard::Tracker::Visitor visit) const {
  for_each_slot([&](const Slot& slot) {
    const std::optional<guard::Tracked> object = slot.object.describe();
    if (object && object->life == Life::kLive) visit(*object, object->address);
  });
}

void Slots::check_canary(const guard::Tracked& object, size_t skipped) {
  slot_at(object.address)->object.check_canary(skipped);
}

bool Slots::condemn(scan::Filter& filter) {
  const os::Hold hold(lock_);
  pages_since_scan_ = 0;
  if (!filter.reset(area_.size(), std::countr_zero(os::page_size()))) return false;
  for_each_slot([&](Slot& slot) {
    if (slot.object.life != Life::kDead || slot.is_reusable) return;
    slot.object.life = Life::kCondemned;
    // A pointer just past the object may lie in the guard page.
    filter.add({slot.object.pages.begin, slot.object.pages.end + 1});
  });
  return !filter.empty();
}

void Slots::mark(uintptr_t address) {
  Slot* slot = slot_at(address);
  if (slot != nullptr && slot->object.life == Life::kCondemned) slot->object.life = Life::kDead;
}

scan::Target::Swept Slots::sweep(bool complete) {
  const os::Hold hold(lock_);
  scan::Target::Swept swept;
  for_each_slot([&](Slot& slot) {
    guard::PagedObject& object = slot.object;
    if (object.life == Life::kCondemned) {
      object.life = Life::kDead;
      slot.is_reusable = complete;
      if (complete) swept.reclaimed_bytes += object.pages.size();
    }
    if (object.life == Life::kDead && !slot.is_reusable) swept.pinned_bytes += object.pages.size();
  });
  return swept;
}

}  // namespace cling::sample
