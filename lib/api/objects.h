// What every exported function does with an object that it is given.
#pragma once

#include <cstddef>

#include "guard/tracked.h"
#include "heap/heap.h"

namespace cling {

using guard::Family;

// A family says which function the program has called, for detect to compare. It is an argument of
// the template, so that the other modes pass nothing.

template <Family kFamily = Family::kAny>
void release_slowly(void* object, heap::Bucket* bucket);

// Null misses in the block map, so it needs no test of its own.
template <Family kFamily = Family::kAny>
[[gnu::always_inline]] inline void release(void* object) {
  heap::release_fast(heap::this_thread.freeing, object, release_slowly<kFamily>);
}

// As realloc does for an object that is not null.
template <Family kFamily = Family::kAny>
void* reallocate(void* object, size_t size);

size_t usable_size_slowly(const void* object);

// Zero for null.
[[gnu::always_inline]] inline size_t usable_size(const void* object) {
  const size_t size = heap::usable_size_fast(heap::this_thread.freeing, object);
  return size != 0 ? size : usable_size_slowly(object);
}

}  // namespace cling
