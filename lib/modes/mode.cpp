#include "modes/mode.h"

#include <algorithm>
#include <cstring>

#include "heap/reclaim.h"

namespace cling {

void* Mode::allocate(const Request& request) { return heap::allocate(request); }

void Mode::release(void* object) { heap::release(object); }

report::Object Mode::inspect(const void* object, Operation operation) {
  return heap::live_slot(object, operation).object();
}

void* Mode::reallocate(void* object, size_t size) { return heap::reallocate(object, size); }

std::optional<report::Object> Mode::find(uintptr_t address) { return heap::find_object(address); }

Site Mode::find_site(uintptr_t address) {
  const std::optional<report::Object> object = find(address);
  return object ? object->site : Site();
}

bool Mode::trim() { return heap::reclaim::trim(); }

void* Mode::reallocate_by_moving(void* object, size_t size, size_t alignment) {
  const report::Object old = inspect(object, Operation::kRealloc);
  if (!old.site) return nullptr;
  void* moved = allocate({.site = old.site, .size = size, .alignment = alignment});
  if (moved == nullptr) return nullptr;
  std::memcpy(moved, object, std::min(size, old.size));
  did_copy_to(Extent::at(address_of(moved), std::min(size, old.size)));
  release(object);
  return moved;
}

void* Mode::replace_freed(const void* object, size_t size) {
  const Site site = find_site(address_of(object));
  return site ? allocate({.site = site, .is_zeroed = true, .size = size}) : nullptr;
}

}  // namespace cling
