// Where buckets lie. Buckets of slots fill "rooms" of under 128 KiB, and each room and each range
// is followed by a gap with a guard. So each has one before it too, or the start of a reservation.
// Objects of no bytes lie in blocks that are all guard.
#pragma once

#include "heap/size_class.h"

namespace cling::hardened {

inline constexpr size_t kLargestRoom = 128 * kKiB - heap::kBlockSize;

// Call it before the first bucket is made.
void start_rooms();

}  // namespace cling::hardened
