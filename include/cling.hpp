// A standard allocator with one pool for each type. Needs C++11.
#ifndef CLING_HPP
#define CLING_HPP

#include <cstddef>
#include <cstdlib>
#include <new>

#include "cling.h"

namespace cling {

// With std::vector<A, cling::allocator<A>>, no address that held an A ever holds another type.
template <class T>
class allocator {  // NOLINT(readability-identifier-naming)
 public:
  using value_type = T;  // NOLINT(readability-identifier-naming)

  allocator() noexcept = default;
  template <class Other>
  allocator(const allocator<Other>& /*other*/) noexcept {}  // NOLINT(google-explicit-constructor)

  T* allocate(std::size_t count) {
    // Writable, so that no linker merges the keys of two types.
    static char key;
    static const cling_pool pool = cling_pool_keyed(&key);
    std::size_t size = 0;
    // NOLINTNEXTLINE(bugprone-sizeof-expression)
    if (__builtin_mul_overflow(count, sizeof(T), &size)) fail();
    for (;;) {
      void* memory = alignof(T) > alignof(std::max_align_t)
                         ? cling_pool_aligned_alloc(pool, alignof(T), size)
                         : cling_pool_malloc(pool, size);
      if (memory != nullptr) return static_cast<T*>(memory);
      const std::new_handler handler = std::get_new_handler();
      if (handler == nullptr) fail();
      handler();
    }
  }

  void deallocate(T* objects, std::size_t /*count*/) noexcept {
    std::free(static_cast<void*>(objects));
  }

 private:
  [[noreturn]] static void fail() {
#ifdef __cpp_exceptions
    throw std::bad_alloc();
#else
    std::abort();
#endif
  }
};

template <class T, class Other>
bool operator==(const allocator<T>& /*first*/, const allocator<Other>& /*second*/) noexcept {
  return true;
}

template <class T, class Other>
bool operator!=(const allocator<T>& /*first*/, const allocator<Other>& /*second*/) noexcept {
  return false;
}

}  // namespace cling

#endif
