#pragma once

#include <bit>
#include <cstdint>
#include <cstring>

#include "os/extent.h"
#include "support/random.h"

namespace cling::hardened {

// The eight bytes after an object: a mark, a NUL, and six secret ones. A NUL that is written past
// the end changes the mark, and a string that has no end of its own stops before the secret.
class Canary {
  static_assert(std::endian::native == std::endian::little);

 public:
  static constexpr size_t kSize = 8;
  // No ASCII or UTF-8 text has this byte.
  static constexpr uint8_t kMark = 0xf7;

  // Stands for none.
  constexpr Canary() = default;
  explicit Canary(Random& random) : bytes_(random.next<uint64_t>() << 16 | kMark) {}

  explicit operator bool() const { return bytes_ != 0; }

  // `length` is shorter only where a guard page follows.
  void place(uintptr_t end, size_t length = kSize) const {
    std::memcpy(pointer_to(end), &bytes_, length);
  }
  // So that the next object there cannot read it.
  static void erase(uintptr_t end, size_t length = kSize) { Canary().place(end, length); }

  // Zero if it is intact, and otherwise the bits that differ.
  uint64_t damage(uintptr_t end, size_t length = kSize) const {
    uint64_t found = bytes_;
    std::memcpy(&found, pointer_to(end), length);
    return found ^ bytes_;
  }
  static uintptr_t first_damaged(uintptr_t end, uint64_t damage) {
    return end + static_cast<uintptr_t>(std::countr_zero(damage)) / 8;
  }

 private:
  uint64_t bytes_ = 0;
};

}  // namespace cling::hardened
