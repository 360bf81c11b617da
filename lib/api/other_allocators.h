// What the functions of jemalloc and tcmalloc share. Their objects and malloc's are
// interchangeable.
#pragma once

#include <algorithm>
#include <cstddef>

#include "api/allocation.h"
#include "api/export.h"

namespace cling::extension {

// The bits of jemalloc's flags that hold the logarithm of the alignment.
inline constexpr int kAlignmentBits = 0x3f;

inline size_t alignment_of(int flags) {
  return std::max(size_t{1} << (flags & kAlignmentBits), heap::kMinimumAlignment);
}

// What an object gets beyond its size depends on its site and on the mode. Zero if it is too big.
inline size_t promised_size(size_t size, int flags) {
  return std::max(size, alignment_of(flags)) > heap::kLargestObject ? 0 : size;
}

// For a call to one of the functions. Null, with errno set, on failure.
void* allocate(Frame caller, size_t size, SizeArgument argument,
               size_t alignment = heap::kMinimumAlignment, bool is_zeroed = false,
               site::Destination known = {});

// For a live object, or null, of either heap.
size_t usable_size(const void* object);

// Where allocate_fast() ends on a miss.
template <auto kAllocate>
void* allocate_slowly(size_t size, heap::Bin& bin, site::Destination known, Frame caller) {
  if (void* object = refill_and_take(bin)) return object;
  return kAllocate(caller, size, SizeArgument::kFirst, heap::kMinimumAlignment, false, known);
}

}  // namespace cling::extension
