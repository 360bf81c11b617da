#include "support/meta_heap.h"

#include <algorithm>
#include <atomic>

#include "os/pages.h"

namespace cling::meta_heap {
namespace {

// Mappings grow with the meta-heap, so that there are few and a small process pays for little.
constexpr size_t kSmallestMapping = 3 * kMiB;
constexpr size_t kLargestMapping = 64 * kMiB;

// Stands at the start of each mapping.
struct Mapping {
  Extent extent;
  const Mapping* older;
};

constinit os::Lock state_lock;
// Written under `state_lock`.
constinit std::atomic<const Mapping*> newest_mapping = nullptr;
constinit Extent unused;
constinit size_t used = 0;

Extent map(size_t size) {
  const Extent extent = os::reserve(size);
  if (extent.empty()) return {};
  if (!os::open(extent)) {
    os::cancel_reservation(extent);
    return {};
  }
  os::forbid_huge_pages(extent);
  newest_mapping = new (pointer_to(extent.begin)) Mapping{extent, newest_mapping};
  return {extent.begin + sizeof(Mapping), extent.end};
}

bool make_room(size_t size) {
  const size_t needed = size + sizeof(Mapping);
  Extent extent = map(std::max(needed, std::clamp(used / 4, kSmallestMapping, kLargestMapping)));
  if (extent.empty()) extent = map(std::max(needed, 64 * kKiB));
  if (extent.empty()) return false;
  unused = extent;
  return true;
}

}  // namespace

void* allocate(size_t size, size_t alignment) {
  const os::Hold hold(state_lock);
  if (size + alignment > unused.size() && !make_room(size + alignment)) return nullptr;
  const uintptr_t start = align_up(unused.begin, alignment);
  unused.begin = start + size;
  used += size;
  return pointer_to(start);
}

const char* copy_string(std::string_view text) {
  char* copy = create_zeroed_array<char>(text.size() + 1);
  if (copy != nullptr) std::copy(text.begin(), text.end(), copy);
  return copy;
}

size_t used_bytes() {
  const os::Hold hold(state_lock);
  return used;
}

void for_each_mapping(Callback<void(Extent)> visit) {
  for (const Mapping* mapping = newest_mapping; mapping != nullptr; mapping = mapping->older)
    visit(mapping->extent);
}

os::Lock& lock() { return state_lock; }

}  // namespace cling::meta_heap
