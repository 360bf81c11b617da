#include "support/meta_heap.h"

#include <algorithm>
#include <atomic>

#include "os/pages.h"
#include "support/layout.h"
#include "support/moved.h"
#include "support/random_place.h"

namespace cling::meta_heap {
namespace {

// Mappings grow with the meta-heap, so that there are few and a small process pays for little.
constexpr size_t kSmallestMapping = 256 * kKiB;
constexpr size_t kLargestMapping = 64 * kMiB;
// It also has room for the block map's first leaf, which any heap needs.
constexpr size_t kFirstMapping = 796 * kKiB;
// What start-up and the first allocation are sure to touch.
constexpr size_t kFirstPages = 20 * kKiB;

constinit os::Lock mapping_lock;
struct State {
  // Written under `mapping_lock`.
  std::atomic<const Mapping*> newest = nullptr;
  std::atomic<Mapping*> current = nullptr;
  size_t mapped = 0;
};
CLING_MOVED constinit Moved<State> state;

void* take_from(Mapping* mapping, size_t size, size_t alignment) {
  if (mapping == nullptr) return nullptr;
  for (uintptr_t next = mapping->next;;) {
    const uintptr_t start = align_up(next, alignment);
    if (start + size > mapping->extent.end) return nullptr;
    if (mapping->next.compare_exchange_weak(next, start + size)) return pointer_to(start);
  }
}

Mapping* map(size_t size) {
  const Extent extent = reserve_at_random_place(size);
  if (extent.empty()) return nullptr;
  os::forbid_huge_pages(extent);
  if (!os::open(extent)) {
    os::cancel_reservation(extent);
    return nullptr;
  }
  if (state->mapped == 0) os::populate(Extent::at(extent.begin, kFirstPages));
  state->mapped += extent.size();
  auto* mapping =
      new (pointer_to(extent.begin)) Mapping{extent, state->newest, extent.begin + sizeof(Mapping)};
  state->newest = mapping;
  return mapping;
}

}  // namespace

void* allocate(size_t size, size_t alignment) {
  if (void* memory = take_from(state->current, size, alignment)) return memory;
  return allocate(size, alignment, os::Hold(mapping_lock));
}

void* allocate(size_t size, size_t alignment, const os::Hold& /*of_lock*/) {
  if (void* memory = take_from(state->current, size, alignment)) return memory;
  const size_t needed = sizeof(Mapping) + alignment + size;
  const size_t step = state->mapped == 0
                          ? kFirstMapping
                          : std::clamp(state->mapped / 4, kSmallestMapping, kLargestMapping);
  if (needed > step / 2) return take_from(map(needed), size, alignment);
  Mapping* mapping = map(step);
  if (mapping == nullptr) mapping = map(std::max(needed, 64 * kKiB));
  // Before other threads can use it up.
  void* memory = take_from(mapping, size, alignment);
  if (mapping != nullptr) state->current = mapping;
  return memory;
}

const char* copy_string(std::string_view text) {
  char* copy = create_zeroed_array<char>(text.size() + 1);
  if (copy != nullptr) std::copy(text.begin(), text.end(), copy);
  return copy;
}

size_t used_bytes() {
  size_t used = 0;
  for (const Mapping* it = state->newest; it != nullptr; it = it->older)
    used += it->next - it->extent.begin;
  return used;
}

void for_each_mapping(Callback<void(Extent)> visit) {
  for (const Mapping* it = state->newest; it != nullptr; it = it->older) visit(it->extent);
}

void publish() { layout.newest_meta_mapping = &state->newest; }

os::Lock& lock() { return mapping_lock; }

}  // namespace cling::meta_heap
