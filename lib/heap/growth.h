// The rule for realloc in every mode: when an object stays, and how much room it gets if it moves.
#pragma once

#include <algorithm>
#include <cstddef>

#include "heap/address_space.h"
#include "heap/size_class.h"

namespace cling::heap {

// Whether an object that may use `usable` bytes keeps its place when it is resized. One that
// shrinks far moves, since its site may need the place for the next. `capacity` is given for a
// place that can grow, where what the object leaves unused costs only addresses.
constexpr bool stays_in_place(size_t size, size_t usable, size_t capacity = 0) {
  constexpr size_t kLargestKept = 64;
  if (size > usable) return size <= capacity;
  return size >= usable / 2 || usable <= kLargestKept || (capacity != 0 && size >= capacity / 4);
}

// The addresses for a range of `size` bytes that has outgrown `outgrown` bytes. Locked addresses
// cost pages, and then it gets only the rest of its class.
inline size_t room_for_range(size_t size, size_t outgrown) {
  if (size > kLargestObject) return size;
  return are_new_pages_locked() ? SizeClass::of_range(size).size() : std::max(size, 2 * outgrown);
}

// The room, at least `size`, for an object that moves out of `usable` bytes. What has grown once
// tends to grow again, and room in proportion keeps the cost of small steps linear.
inline size_t room_for(size_t size, size_t usable) {
  if (size <= usable) return size;
  if (size > kLargestSlot) return room_for_range(size, usable);
  return std::max(size, std::min(usable + usable / 4, kLargestSlot));
}

// For a caller that cannot grow an object in place, and so asks for the room as part of the size.
// `move` takes that size, and gives null if memory is exhausted.
template <class Move>
void* move_with_room(size_t size, size_t usable, Move move) {
  const size_t room = room_for(size, usable);
  void* moved = move(room);
  return moved != nullptr || room == size ? moved : move(size);
}

}  // namespace cling::heap
