// What the mode knows of the object in a slot or a range. Any thread may ask, with no lock.
#pragma once

#include "heap/census.h"
#include "heap/heap.h"

namespace cling::hardened {

// To the pool heap, candidates and delayed objects are in use too.
bool is_live(heap::Slot slot);

// The latest object there, with the size that was asked for.
report::Object object_in(heap::Slot slot);
std::optional<report::Object> find_object(uintptr_t address);

// Sets the live objects and bytes.
void count_live(heap::Bucket& bucket, heap::Census& census);

// Reports why `object` is not a live object.
[[noreturn, gnu::cold]] void report_bad_pointer(const void* object, Operation operation);

}  // namespace cling::hardened
