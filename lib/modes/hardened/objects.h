// What the mode knows of the object in a slot or a range. Any thread may ask, with no lock.
#pragma once

#include "heap/census.h"
#include "heap/heap.h"
#include "support/options.h"

namespace cling::hardened {

// Whether all of the heap that is not in a live object or its canary reads as zero.
inline bool is_wiping() {
  return *options.zero_on_free || *options.mode == ModeName::kHardenedQuarantine;
}

// To the pool heap, candidates and delayed objects are in use too.
bool is_live(heap::Slot slot);

// The latest object there, with the size that was asked for.
report::Object object_in(heap::Slot slot);
std::optional<report::Object> find_object(uintptr_t address);

// What the live object that starts at an address was asked for with. Its alignment is no less than
// heap::kMinimumAlignment.
struct Asked {
  size_t size;
  size_t alignment;
};
std::optional<Asked> asked_for(uintptr_t address);

// Sets the live objects and bytes.
void count_live(heap::Bucket& bucket, heap::Census& census);

// Reports why `object` is not a live object.
[[noreturn, gnu::cold]] void report_bad_pointer(const void* object, Operation operation);

}  // namespace cling::hardened
