#include "modes/sample/slots.h"

#include <cstring>

#include "os/pages.h"
#include "scan/filter.h"

namespace cling::sample {
namespace {

using guard::Guard;
using guard::Life;
using guard::stored_stacks;

// While there are addresses to spare, a freed object stays guarded for this many later samples.
constexpr uint64_t kShortestDelay = 256;

size_t pages_in(size_t bytes) { return bytes / os::page_size(); }

}  // namespace

Slots::Slot* Slots::slot_at(uintptr_t address) const {
  const auto* entry = holds(address) ? slots_.find(pages_in(address - area_.begin)) : nullptr;
  return entry == nullptr ? nullptr : entry->load();
}

std::optional<guard::Tracked> Slots::find(uintptr_t address) const {
  const Slot* slot = slot_at(address);
  const Life life = slot == nullptr ? Life::kUnused : slot->life.load();
  if (life == Life::kUnused) return std::nullopt;
  return guard::Tracked{slot->pages.begin, slot->size,    life,
                        slot->allocation,  slot->release, slot->origin};
}

bool Slots::handle_fault(const Access& access) const {
  if (const std::optional<guard::Tracked> object = find(access.address))
    return object->handle_fault(access, slot_at(access.address)->pages);
  // The pages after the last slot are still closed.
  const size_t page = os::page_size();
  const uintptr_t faulty = align_down(access.address, page);
  for (uintptr_t at = faulty; holds(at - page); at -= page) {
    if (const std::optional<guard::Tracked> last = find(at - page)) {
      last->handle_overflow(access, Extent::at(faulty, page));
      return true;
    }
  }
  return false;
}

void* Slots::allocate(const heap::Request& request) {
  const size_t page = os::page_size();
  if (request.size > kLargestSlotPages * page - kPadding || request.alignment > page)
    return nullptr;
  const size_t size = align_up(request.size + kPadding, page);
  Group& group = group_of(request.site);
  const auto fits = [&] {
    return live_pages_ + pages_in(size) <= kLivePages && group.live_pages < kLivePagesPerSite;
  };
  const guard::StackId stack = fits() ? stored_stacks.add_current(request.site) : 0;
  if (stack == 0) return nullptr;

  const os::Hold hold(lock_);
  Slot* slot = fits() ? take(request.site, size) : nullptr;
  stored_stacks.drop(slot == nullptr ? stack : std::exchange(slot->allocation, stack));
  if (slot == nullptr) return nullptr;
  stored_stacks.drop(std::exchange(slot->release, 0));
  slot->size = static_cast<uint32_t>(request.size);
  slot->origin = {};
  slot->life = Life::kLive;
  group.live_pages = group.live_pages + pages_in(size);
  live_pages_ = live_pages_ + pages_in(size);
  live_objects_ = live_objects_ + 1;
  live_bytes_ = live_bytes_ + request.size;
  return pointer_to(slot->pages.begin);
}

Slots::Slot* Slots::take(Site site, size_t size) {
  auto& freed = group_of(site).freed;
  Slot* oldest = freed.front();
  while (oldest != nullptr &&
         (!oldest->is_reusable || oldest->site != site || oldest->pages.size() != size))
    oldest = freed.after(*oldest);
  // The second half of the addresses is for sites that have no slot to use again.
  const bool can_wait = unused_.size() > area_.size() / 2;
  if (oldest == nullptr || (can_wait && frees_ - oldest->freed_at < kShortestDelay))
    return carve(site, size);
  if (!guards_.remove(oldest->pages, oldest->guard)) return nullptr;
  freed.remove(*oldest);
  return oldest;
}

Slots::Slot* Slots::carve(Site site, size_t size) {
  const Extent pages = Extent::at(unused_.begin, size);
  const size_t first = pages_in(pages.begin - area_.begin);
  const size_t end = first + pages_in(size);
  if (size > unused_.size() || slots_.make(first) == nullptr || slots_.make(end - 1) == nullptr ||
      !os::open(pages))
    return nullptr;
  Slot* slot = meta_heap::create<Slot>();
  if (slot == nullptr) return nullptr;
  slot->pages = pages;
  slot->site = site;
  for (size_t index = first; index < end; ++index) slots_[index] = slot;
  unused_.begin = pages.end;
  return slot;
}

void Slots::release(const guard::Tracked& object) {
  Slot& slot = *slot_at(object.address);
  const guard::StackId stack = stored_stacks.add_current();
  if (!object.begin_release(slot.life)) return stored_stacks.drop(stack);

  const os::Hold hold(lock_);
  slot.release = stack;
  // A scan would try to read each page of a guard region, but passes over a closed mapping.
  slot.guard = needs_scan_ ? guards_.install_protection(slot.pages) : guards_.install(slot.pages);
  if (slot.guard == Guard::kNone) std::memset(pointer_to(slot.pages.begin), 0, slot.pages.size());
  slot.life = Life::kDead;
  slot.is_reusable = !needs_scan_;
  slot.freed_at = ++frees_;
  Group& group = group_of(slot.site);
  group.freed.push_back(slot);
  const size_t pages = pages_in(slot.pages.size());
  group.live_pages = group.live_pages - pages;
  live_pages_ = live_pages_ - pages;
  live_objects_ = live_objects_ - 1;
  live_bytes_ = live_bytes_ - slot.size;
  pages_since_scan_ = pages_since_scan_ + pages;
}

template <class Visit>
void Slots::for_each_slot(Visit visit) const {
  for (uintptr_t at = area_.begin; at < unused_.begin; at = slot_at(at)->pages.end)
    visit(*slot_at(at));
}

void Slots::for_each_live(guard::Tracker::Visitor visit) const {
  for_each_slot([&](const Slot& slot) {
    const std::optional<guard::Tracked> object = find(slot.pages.begin);
    if (object && object->life == Life::kLive) visit(*object, object->address);
  });
}

bool Slots::condemn(scan::Filter& filter) {
  const os::Hold hold(lock_);
  pages_since_scan_ = 0;
  if (!filter.reset(area_.size(), std::countr_zero(os::page_size()))) return false;
  for_each_slot([&](Slot& slot) {
    if (slot.life != Life::kDead || slot.is_reusable) return;
    slot.life = Life::kCondemned;
    filter.add(slot.pages);
  });
  return !filter.empty();
}

void Slots::mark(uintptr_t address) {
  Slot* slot = slot_at(address);
  if (slot != nullptr && slot->life == Life::kCondemned) slot->life = Life::kDead;
}

scan::Target::Swept Slots::sweep(bool complete) {
  const os::Hold hold(lock_);
  scan::Target::Swept swept;
  for_each_slot([&](Slot& slot) {
    if (slot.life == Life::kCondemned) {
      slot.life = Life::kDead;
      slot.is_reusable = complete;
      if (complete) swept.reclaimed_bytes += slot.pages.size();
    }
    if (slot.life == Life::kDead && !slot.is_reusable) swept.pinned_bytes += slot.pages.size();
  });
  return swept;
}

}  // namespace cling::sample
