#include "guard/paged_object.h"

#include <cstring>

#include "guard/patterns.h"
#include "heap/huge_pages.h"
#include "os/pages.h"
#include "os/processor.h"

namespace cling::guard {
namespace {

void wipe(Extent pages) {
  if (!heap::return_pages(pages)) std::memset(pointer_to(pages.begin), 0, pages.size());
}

bool is_readable(Extent canary) { return canary.empty() || os::is_readable(canary.begin); }

}  // namespace

// It gives no page memory that the nearest bytes of canary do not need.
Extent PagedObject::canary_before() const {
  return pages.within({align_down(address - kLeastCanary, os::kSmallestPageSize), address});
}

Extent PagedObject::canary_after(size_t skipped) const {
  const uintptr_t end = address + size;
  return pages.within({end + skipped, align_up(end + kLeastCanary, os::kSmallestPageSize)});
}

void PagedObject::begin(Extent open_pages, Extent bytes, StackId stack) {
  address = bytes.begin;
  allocation = stack;
  release = 0;
  origin = {};
  resize(open_pages, bytes.size());
  paint_canary(canary_before());
  life = Life::kLive;
}

void PagedObject::resize(Extent open_pages, size_t new_size) {
  pages = open_pages;
  size = new_size;
  is_excused = false;
  paint_canary(canary_after());
}

std::optional<uintptr_t> PagedObject::find_damage(size_t skipped) const {
  if (is_excused) return std::nullopt;
  if (!is_canary_intact(canary_after(skipped))) return first_damaged(canary_after(skipped));
  return is_canary_intact(canary_before()) ? std::nullopt : first_damaged(canary_before());
}

// A program may protect the pages of an object that starts on one, and so those of its last bytes.
void PagedObject::check_canary(size_t skipped) {
  if (address % os::page_size() == 0 && !is_readable(canary_after())) return;
  const std::optional<uintptr_t> damage = find_damage(skipped);
  const std::optional<Tracked> object = damage ? describe() : std::nullopt;
  if (!damage || !object) return;
  is_excused = true;
  object->report_damaged_canary(*damage);
}

void PagedObject::check_at_exit(os::Lock& lock) {
  if (life != Life::kLive) return;
  lock.lock();
  const std::optional<Tracked> object = describe();
  const bool can_check =
      life == Life::kLive && is_readable(canary_before()) && is_readable(canary_after());
  const std::optional<uintptr_t> damage = can_check ? find_damage(0) : std::nullopt;
  is_excused |= damage.has_value();
  lock.unlock();
  if (damage && object) object->report_damaged_canary(*damage);
}

bool PagedObject::begin_release(StackId stack) {
  if (life != Life::kLive) {
    stored_stacks.drop(stack);
    return false;
  }
  release = stack;
  life = Life::kDying;
  return true;
}

void PagedObject::end_release(Extent room, Guard installed) {
  if (installed == Guard::kNone) wipe(room);
  guard = installed;
  life = Life::kDead;
}

bool PagedObject::reopen(Extent room, GuardPages& guards) {
  if (!guards.remove(room, guard)) return false;
  if (is_opened.exchange(false)) wipe(room);
  life = Life::kUnused;
  stored_stacks.drop(allocation);
  stored_stacks.drop(release);
  return true;
}

}  // namespace cling::guard
