#include "support/moved.h"

#include <cstring>

#include "os/sealed.h"
#include "support/meta_heap.h"

// The linker's names for the ends of the section.
extern "C" {
[[gnu::visibility("hidden")]] extern char __start_cling_moved[];  // NOLINT
[[gnu::visibility("hidden")]] extern char __stop_cling_moved[];   // NOLINT
}

namespace cling {

CLING_SEALED constinit uintptr_t detail::distance_moved = 0;

void move_variables() {
  const Extent all{address_of(__start_cling_moved), address_of(__stop_cling_moved)};
  // The meta-heap's own are among them, and so come along with this allocation counted.
  void* place = meta_heap::allocate(all.size(), os::kCacheLineSize);
  if (place == nullptr) return;
  std::memcpy(place, pointer_to(all.begin), all.size());
  detail::distance_moved = address_of(place) - all.begin;
}

}  // namespace cling
