// Variables that decide which address is handed out. Start-up moves them from the library's data,
// which lies at a fixed distance from libc's, to the meta-heap.
#pragma once

#include <cstdint>

#include "os/extent.h"
#include "os/processor.h"

// For the definition of each:
//
//   CLING_MOVED constinit Moved<SiteTable> sites;
#define CLING_MOVED [[gnu::section("cling_moved")]]

namespace cling {

namespace detail {
// Sealed. Zero until the move.
extern constinit uintptr_t distance_moved;
}  // namespace detail

// A T is copied as bytes, so it must not start out with a pointer to itself or to another of these.
template <class T>
class Moved {
  static_assert(alignof(T) <= os::kCacheLineSize);

 public:
  constexpr Moved() = default;
  template <class... Arguments>
  constexpr explicit Moved(Arguments... arguments) : original_(arguments...) {}

  [[gnu::always_inline]] T* operator->() {
    T* original = &original_;
    // Otherwise the compiler may take the sum for an address within the original.
    asm("" : "+r"(original));
    return pointer_to<T>(address_of(original) + detail::distance_moved);
  }
  [[gnu::always_inline]] T& operator*() { return *operator->(); }
  template <class Index>
  [[gnu::always_inline]] auto& operator[](Index index) {
    return (**this)[index];
  }

 private:
  T original_{};
};

// For start-up, before any other thread uses one. If there is no memory, they stay where they are.
void move_variables();

}  // namespace cling
