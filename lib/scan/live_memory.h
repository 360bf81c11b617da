// Which parts of the pool heap a scan must read. None of this takes a lock.
#pragma once

#include <cstddef>
#include <cstdint>

#include "heap/bucket.h"
#include "os/extent.h"
#include "support/callback.h"

namespace cling::scan {

enum class Leftovers : uint8_t {
  // Slots that are not live hold zeroes, which are cheaper to read than to step around.
  kWiped,
  // They keep their old pointers, which must not count.
  kStale,
};

// For one word of a bucket's bitmap, the slots that are not live.
using DeadSlots = Callback<uint64_t(const heap::Bucket&, size_t word)>;

// Visits what is live within `pages`, and all of them that is not the pool heap's.
void for_each_live_part(Extent pages, Leftovers leftovers, DeadSlots dead_slots,
                        Callback<void(Extent)> visit);

// Visits each run of slots whose bits are set in `slots`, the bitmap's word number `word`.
template <class Visit>
void for_each_run(const heap::Bucket& bucket, size_t word, uint64_t slots, Visit visit) {
  while (slots != 0) {
    const int first = std::countr_zero(slots);
    const int length = std::countr_one(slots >> first);
    visit(Extent::at(bucket.address_of_slot(word * heap::kSlotsPerWord + first),
                     length * bucket.slot_size()));
    slots &= slots + (uint64_t{1} << first);
  }
}

}  // namespace cling::scan
