// The C library's conventions for arguments and results, which several families share.
#pragma once

#include <bit>
#include <cerrno>
#include <cstddef>
#include <cstdint>

#include "os/pages.h"

namespace cling {

// In these two, a result that overflows becomes a size that fails.
inline size_t size_of_array(size_t count, size_t element_size) {
  size_t size = 0;
  return __builtin_mul_overflow(count, element_size, &size) ? SIZE_MAX : size;
}
inline size_t size_of_pages(size_t size) {
  return size > SIZE_MAX - os::page_size() ? SIZE_MAX : align_up(size, os::page_size());
}

// glibc's memalign rounds up whatever it can.
inline bool is_memalign_alignment(size_t alignment) { return alignment <= SIZE_MAX / 2 + 1; }
inline bool is_posix_alignment(size_t alignment) {
  return alignment >= sizeof(void*) && std::has_single_bit(alignment);
}

inline void* fail_with(int error) {
  errno = error;
  return nullptr;
}

// As posix_memalign gives its result.
inline int deliver(void** result, void* object) {
  if (object == nullptr) return ENOMEM;
  *result = object;
  return 0;
}

}  // namespace cling
