#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "os/extent.h"
#include "site/site.h"

namespace cling::heap {

inline constexpr unsigned kBlockShift = 14;
inline constexpr size_t kBlockSize = size_t{1} << kBlockShift;
// Every slot size is a multiple of this.
inline constexpr size_t kMinimumAlignment = 16;
// A larger object gets a range of its own.
inline constexpr size_t kLargestSlot = 32 * kKiB;
// 8 TiB, so that a range's length in pages fits 32 bits.
inline constexpr size_t kLargestObject = size_t{1} << 43;

// What the fast path adds to each request, for a mode that adds the same on the slow one. At most
// kMinimumAlignment, and set before the first allocation.
extern constinit size_t fast_padding;

// Slots come in steps of 16 bytes up to 256, and then eight to each doubling. Ranges come four to
// each doubling. A size that is a multiple of a power of two has a class that is one too.
class SizeClass {
 public:
  constexpr explicit SizeClass(uint8_t index) : index_(index) {}

  // Stands for the one size that a site first asked for.
  static constexpr SizeClass exact() { return SizeClass(0); }
  // For at most kLargestSlot. Padding beyond that gives the class of a range.
  static SizeClass of_slot(size_t size);
  // For more than kLargestSlot, up to twice kLargestObject.
  static constexpr SizeClass of_range(size_t size) {
    return SizeClass(kLastSlotClass + steps_above(kLargestSlot, align_up(size, kBlockSize), 2));
  }

  constexpr uint8_t index() const { return index_; }
  constexpr bool is_range() const { return index_ > kLastSlotClass; }
  constexpr SizeClass previous() const { return SizeClass(index_ - 1); }
  constexpr SizeClass next() const { return SizeClass(index_ + 1); }
  // For a class of slots: the next power of two, except among the few smallest.
  constexpr SizeClass coarse() const {
    return index_ <= 8 ? *this : SizeClass(align_up(index_, 8));
  }
  constexpr bool operator==(const SizeClass&) const = default;

  // The largest size in the class.
  constexpr size_t size() const {
    if (is_range()) return size_above(kLargestSlot, index_ - kLastSlotClass, 2);
    if (index_ > kLastEvenClass) return size_above(kLargestEven, index_ - kLastEvenClass, 3);
    return index_ * kMinimumAlignment;
  }

 private:
  static constexpr size_t kLargestEven = 256;
  static constexpr unsigned kLastEvenClass = kLargestEven / kMinimumAlignment;
  static constexpr unsigned kLastSlotClass =
      kLastEvenClass + 8 * std::countr_zero(kLargestSlot / kLargestEven);

  // With 2^step_bits steps to each doubling of `start`: the steps up to `size`, and the reverse.
  static constexpr unsigned steps_above(size_t start, size_t size, unsigned step_bits) {
    const auto top = static_cast<unsigned>(std::bit_width(size - 1)) - 1;
    const auto within = static_cast<unsigned>((size - 1) >> (top - step_bits)) - (1U << step_bits);
    return ((top - std::countr_zero(start)) << step_bits) + within + 1;
  }
  static constexpr size_t size_above(size_t start, unsigned steps, unsigned step_bits) {
    const size_t power = start << (steps >> step_bits);
    return power + (power >> step_bits) * (steps % (1U << step_bits));
  }

  uint8_t index_;
};

inline SizeClass SizeClass::of_slot(size_t size) {
  static constexpr auto kBySixteenths = [] {
    std::array<uint8_t, kLargestSlot / kMinimumAlignment + 2> table{};
    uint8_t index = 1;
    for (size_t units = 0; units < table.size(); ++units) {
      if (SizeClass(index).size() < units * kMinimumAlignment) ++index;
      table[units] = index;
    }
    return table;
  }();
  return SizeClass(kBySixteenths[(size + kMinimumAlignment - 1) / kMinimumAlignment]);
}

// A site and a size class in one word. Zero is none.
class BinKey {
 public:
  constexpr BinKey() = default;
  constexpr BinKey(Site site, SizeClass size_class) : bits_(site.id() << 8 | size_class.index()) {}

  constexpr uint32_t bits() const { return bits_; }
  constexpr SizeClass size_class() const { return SizeClass(static_cast<uint8_t>(bits_)); }
  constexpr Site site() const { return Site(bits_ >> 8); }
  constexpr bool operator==(const BinKey&) const = default;

 private:
  // Sites stay below 2^24.
  uint32_t bits_ = 0;
};

}  // namespace cling::heap
