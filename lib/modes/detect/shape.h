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

// A row is the unit that an alias maps: a page or a few, cut into equal slots.
struct Shape {
  static constexpr size_t kMostSlots = kPageSize / heap::kMinimumAlignment;

  constexpr size_t row_size() const { return size_t{1} << row_shift; }

  constexpr Shape widened_to(size_t page_size) const {
    const size_t size = std::max(row_size(), page_size);
    return {slot_size, static_cast<uint16_t>(std::min(size / slot_size, kMostSlots)),
            static_cast<uint8_t>(std::countr_zero(size))};
  }

  uint16_t slot_size;
  uint16_t slots;
  uint8_t row_shift;
};

inline constexpr auto kShapes = [] {
  std::array<Shape, 33> shapes{};
  size_t count = 0;
  const auto add = [&](size_t size, unsigned row_shift) {
    size = align_down(size, heap::kMinimumAlignment);
    shapes[count++] = {static_cast<uint16_t>(size),
                       static_cast<uint16_t>((size_t{1} << row_shift) / size),
                       static_cast<uint8_t>(row_shift)};
  };
  for (size_t size = 16; size <= 256; size += 16) add(size, kPageShift);
  for (size_t slots = 15; slots >= 2; --slots) add(kPageSize / slots, kPageShift);
  add(2 * kPageSize / 3, kPageShift + 1);
  add(kPageSize, kPageShift);
  add(4 * kPageSize / 3, kPageShift + 2);
  return shapes;
}();

inline constexpr size_t kLargestAliased = kShapes.back().slot_size;

// The index of the smallest shape that fits. Programs expect private memory behind an object that
// is aligned to a page, since they may call madvise on it.
constexpr std::optional<size_t> shape_for(size_t size, size_t alignment) {
  if (size > kLargestAliased || alignment >= kPageSize) return std::nullopt;
  for (size_t index = std::min<size_t>(size / 16 - (size >= 16 ? 1 : 0), 15);
       index < kShapes.size(); ++index) {
    const size_t slot_size = kShapes[index].slot_size;
    if (slot_size >= size && (slot_size & (alignment - 1)) == 0) return index;
  }
  return std::nullopt;
}

}  // namespace cling::detect
