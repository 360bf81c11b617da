#pragma once

#include <atomic>
#include <bit>
#include <cstdint>

#include "os/extent.h"
#include "support/random.h"

namespace cling::hardened {

// Secret bytes that run from the end of an object to the next multiple of 8: one to eight of them,
// in one aligned word. Another thread may read that word at any time, as a neighbour's.
class Canary {
  static_assert(std::endian::native == std::endian::little);

 public:
  constexpr Canary() = default;

  // The first byte is from 0x80 to 0xfe, so a NUL, any other ASCII and 0xff always change it.
  explicit Canary(Random& random)
      : secret_(random.next<uint64_t>() << 8 | (0x80 + random.below(0x7f))) {}

  // For a new object, whose own bytes in the word become zero. That needs no load, which would
  // miss the cache, or fault a new page in twice.
  void place(uintptr_t end) const { store(end, secret_ << shift(end)); }
  // For an object whose contents count.
  void place_after_contents(uintptr_t end) const {
    store(end, contents(end) | secret_ << shift(end));
  }
  // So that the next object there cannot read it.
  static void erase(uintptr_t end) { store(end, contents(end)); }

  // Zero if it is intact, and otherwise the bits that differ, from the first byte on.
  uint64_t damage(uintptr_t end) const { return (load(end) ^ secret_ << shift(end)) >> shift(end); }
  static uintptr_t first_damaged(uintptr_t end, uint64_t damage) {
    return end + static_cast<uintptr_t>(std::countr_zero(damage)) / 8;
  }

  // For a quicker look at a canary's first byte alone, and where its intact value is. Relaxed: as
  // in load().
  static uint8_t first_byte_at(uintptr_t end) {
    return pointer_to<std::atomic<uint8_t>>(end)->load(std::memory_order_relaxed);
  }
  uintptr_t address_of_first_byte() const { return address_of(&secret_); }

 private:
  static unsigned shift(uintptr_t end) { return end % 8 * 8; }
  static uint64_t contents(uintptr_t end) { return load(end) & ((uint64_t{1} << shift(end)) - 1); }

  // Relaxed: the record of the object's size orders these.
  static uint64_t load(uintptr_t end) { return word(end).load(std::memory_order_relaxed); }
  static void store(uintptr_t end, uint64_t value) {
    word(end).store(value, std::memory_order_relaxed);
  }
  static std::atomic<uint64_t>& word(uintptr_t end) {
    return *pointer_to<std::atomic<uint64_t>>(align_down(end, 8));
  }

  uint64_t secret_ = 0;
};

}  // namespace cling::hardened
