// The size classes of aliased objects.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "heap/size_class.h"
#include "os/extent.h"

namespace cling::detect {

// The shapes are planned for the smallest page, and widened where pages are larger.
inline constexpr unsigned kPageShift = 12;
inline constexpr size_t kPageSize = size_t{1} << kPageShift;

// A row is the unit that an alias maps: a page or a few, which end with equal slots. An object
// starts its slot. All that is no object is canary: at least a gap at the start of the row, and at
// the end of each slot.
struct Shape {
  static constexpr size_t kMostSlots = kPageSize / heap::kMinimumAlignment;
  // The narrow gap is for the smallest slots, which a wide one would make half as large again.
  static constexpr size_t kNarrowGap = 16;
  static constexpr size_t kWideGap = 32;

  static constexpr Shape of(size_t slot_size, size_t row_size) {
    return {static_cast<uint16_t>(slot_size),
            static_cast<uint16_t>(std::min((row_size - kWideGap) / slot_size, kMostSlots)),
            static_cast<uint8_t>(std::countr_zero(row_size))};
  }

  constexpr size_t row_size() const { return size_t{1} << row_shift; }
  constexpr size_t gap() const { return slot_size <= kWideGap ? kNarrowGap : kWideGap; }
  constexpr size_t largest_object() const { return slot_size - gap(); }
  constexpr size_t offset_of(size_t slot) const { return row_size() - (slots - slot) * slot_size; }

  constexpr Shape widened_to(size_t page_size) const {
    return of(slot_size, std::max(row_size(), page_size));
  }

  uint16_t slot_size;
  uint16_t slots;
  uint8_t row_shift;
};

inline constexpr auto kShapes = [] {
  std::array<Shape, 35> shapes{};
  size_t count = 0;
  const auto divide = [&](size_t pages, size_t slots) {
    const size_t size = (pages * kPageSize - Shape::kWideGap) / slots;
    shapes[count++] = Shape::of(align_down(size, heap::kMinimumAlignment), pages * kPageSize);
  };
  for (size_t size = 32; size <= 256; size += 16) shapes[count++] = Shape::of(size, kPageSize);
  for (size_t slots = 14; slots >= 1; --slots) divide(1, slots);
  divide(2, 3);
  divide(4, 3);
  // These serve any alignment.
  for (size_t size = 512; size <= kPageSize; size *= 2)
    shapes[count++] = Shape::of(size, std::max(4 * size, kPageSize));
  std::ranges::sort(shapes, {}, &Shape::slot_size);
  return shapes;
}();

inline constexpr size_t kLargestAliased = kShapes.back().largest_object();

// The index of the smallest shape that fits. Programs expect private memory behind an object that
// is aligned to a page, since they may call madvise on it.
constexpr std::optional<size_t> shape_for(size_t size, size_t alignment) {
  if (size > kLargestAliased || alignment >= kPageSize) return std::nullopt;
  for (size_t index = std::min<size_t>(size / 16 - (size >= 16 ? 1 : 0), 14);
       index < kShapes.size(); ++index) {
    const Shape& shape = kShapes[index];
    if (shape.largest_object() >= size && (shape.slot_size & (alignment - 1)) == 0) return index;
  }
  return std::nullopt;
}

}  // namespace cling::detect
