// Names for our own definitions that nothing can interpose. Compiled code passes the address of the
// function that it would have called, and these tell whether that is ours.
#pragma once

#include <cstddef>

#pragma GCC visibility push(hidden)
extern "C" {
void* cling_own_malloc(size_t) noexcept;
void* cling_own_calloc(size_t, size_t) noexcept;
void* cling_own_realloc(void*, size_t) noexcept;
void* cling_own_reallocarray(void*, size_t, size_t) noexcept;
void* cling_own_memalign(size_t, size_t) noexcept;
int cling_own_posix_memalign(void**, size_t, size_t) noexcept;
void* cling_own_valloc(size_t) noexcept;
void* cling_own_pvalloc(size_t) noexcept;
void* cling_own_new(size_t);
void* cling_own_new_array(size_t);
}
#pragma GCC visibility pop

namespace cling {

template <class Own, class Bound>
[[gnu::always_inline]] inline bool is_same_function(Own* own, Bound* bound) {
  // The compiler may think that it knows whether two names stand for one definition.
  asm("" : "+r"(bound));
  return own == bound;
}

}  // namespace cling
