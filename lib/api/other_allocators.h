// What the functions of jemalloc and tcmalloc share. Their objects and malloc's are
// interchangeable.
#pragma once

#include <algorithm>
#include <cstddef>

#include "api/order.h"

namespace cling::extension {

inline constexpr Policy kPolicy{Entry::kExtension, OnFailure::kReturnNull};

// The bits of jemalloc's flags that hold the logarithm of the alignment.
inline constexpr int kAlignmentBits = 0x3f;

inline size_t alignment_of(int flags) {
  return std::max(size_t{1} << (flags & kAlignmentBits), heap::kMinimumAlignment);
}

// What an object gets beyond its size depends on its site and on the mode. Zero if it is too big.
inline size_t promised_size(size_t size, int flags) {
  return std::max(size, alignment_of(flags)) > heap::kLargestObject ? 0 : size;
}

}  // namespace cling::extension
