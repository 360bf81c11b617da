// Addresses as integers, and runs of them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace cling {

inline constexpr size_t kKiB = 1024;
inline constexpr size_t kMiB = kKiB * kKiB;

// `alignment` is a power of two.
constexpr uintptr_t align_down(uintptr_t value, size_t alignment) {
  return value & ~(alignment - 1);
}
constexpr uintptr_t align_up(uintptr_t value, size_t alignment) {
  return align_down(value + alignment - 1, alignment);
}

template <class T>
uintptr_t address_of(T* pointer) {
  return reinterpret_cast<uintptr_t>(pointer);
}

template <class T = void>
T* pointer_to(uintptr_t address) {
  return reinterpret_cast<T*>(address);
}

// The addresses from `begin` up to, but not including, `end`.
struct Extent {
  uintptr_t begin = 0;
  uintptr_t end = 0;

  static constexpr Extent at(uintptr_t begin, size_t size) { return {begin, begin + size}; }

  constexpr size_t size() const { return end - begin; }
  constexpr bool empty() const { return begin >= end; }
  constexpr bool contains(uintptr_t address) const { return begin <= address && address < end; }

  // The part that lies in `bounds`. May be empty.
  constexpr Extent within(Extent bounds) const {
    return {begin > bounds.begin ? begin : bounds.begin, end < bounds.end ? end : bounds.end};
  }
  // The whole aligned units that lie within. May be empty.
  constexpr Extent inner(size_t alignment) const {
    const Extent result{align_up(begin, alignment), align_down(end, alignment)};
    return result.empty() ? Extent{} : result;
  }
  // The aligned units that this touches.
  constexpr Extent outer(size_t alignment) const {
    return {align_down(begin, alignment), align_up(end, alignment)};
  }

  constexpr bool operator==(const Extent&) const = default;
};

}  // namespace cling
