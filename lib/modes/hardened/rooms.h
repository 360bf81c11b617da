// Where buckets lie. Buckets of slots fill "rooms" of under 128 KiB, and each room and each range
// is followed by a gap with a guard. So each has one before it too, or the start of a reservation.
// Objects of no bytes lie in blocks that are all guard.
#pragma once

namespace cling::hardened {

// Call it before the first bucket is made.
void start_rooms();

}  // namespace cling::hardened
