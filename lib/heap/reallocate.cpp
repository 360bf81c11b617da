// Resizing an object of the pool heap, by the rule of growth.h.

#include <algorithm>
#include <cstring>

#include "heap/contents.h"
#include "heap/heap.h"
#include "heap/huge_pages.h"
#include "heap/reclaim.h"

namespace cling::heap {
namespace {

// Null unless a cursor of this thread has a slot of that size's class.
[[gnu::always_inline]] inline void* take_ready_slot(Site site, size_t size) {
  const Bin& bin = this_thread.own->find_bin({site, SizeClass::of_slot(size)});
  const uint64_t slots = bin.free_slots();
  return slots == 0 ? nullptr : bin.take_slot(slots);
}

// Both are slots, so whole units of the smallest alignment fit. Most copies are too short to be
// worth a call.
[[gnu::always_inline]] inline void copy_units(void* target, const void* source, size_t size) {
  size_t done = 0;
  do {
    std::memcpy(static_cast<char*>(target) + done, static_cast<const char*>(source) + done,
                kMinimumAlignment);
    done += kMinimumAlignment;
  } while (done < size);
}

[[gnu::noinline]] void* refile_and_give(void* moved, size_t index, Bucket& bucket) {
  release_own(bucket, index);
  return moved;
}

// Ends a move. Its only call is a tail call.
[[gnu::always_inline]] inline void* release_and_give(void* moved, size_t index, Bucket& bucket) {
  if (bucket.countdown == 1) [[unlikely]]
    return refile_and_give(moved, index, bucket);
  release_own(bucket, index);
  return moved;
}

[[gnu::noinline]] void* finish_long_move(void* moved, const void* object, size_t size,
                                         Bucket& bucket, size_t index) {
  return release_and_give(std::memcpy(moved, object, size), index, bucket);
}

[[gnu::noinline]] void* reallocate_slowly(void* object, size_t size) {
  void* resized = resize_or_copy(object, size);
  if (resized != nullptr && resized != object) release(object);
  return resized;
}

}  // namespace

void resize_range(Bucket& range, size_t size) {
  constexpr size_t kSmallestReturnedTail = 128 * kKiB;
  const size_t usable = align_up(size, kRangeGrain);
  if (usable < range.slot_size() && usable + kSmallestReturnedTail <= range.resident_bytes()) {
    return_pages({range.base + usable, range.extent().end});
    retention::note_return(range.resident_bytes() - usable);
    range.resident_grains = static_cast<uint32_t>(usable / kRangeGrain);
  }
  range.set_range_size(size);
  retention::note_use(range, size);
  reclaim::heed_alarm();
}

void* reallocate(void* object, size_t size) {
  return reallocate_fast(this_thread.own, object, size, reallocate_slowly);
}

[[gnu::noinline]] void* move_own_slot(void* object, size_t size, Bucket& bucket, size_t index,
                                      Reallocate* otherwise) {
  constexpr size_t kLongestInlineCopy = 128;
  if (size > kLargestSlot) __builtin_unreachable();
  const size_t usable = bucket.size_units;
  void* moved = take_ready_slot(bucket.site(), room_for(size, usable));
  if (moved == nullptr) [[unlikely]]
    return otherwise(object, size);
  const size_t kept = std::min(size, usable);
  if (kept > kLongestInlineCopy) return finish_long_move(moved, object, kept, bucket, index);
  copy_units(moved, object, kept);
  return release_and_give(moved, index, bucket);
}

void* resize_or_copy(void* object, size_t size) {
  Bucket& bucket = *live_slot(object, Operation::kRealloc).bucket;
  const size_t usable = bucket.slot_size();
  if (stays_in_place(size, usable, bucket.is_range() ? bucket.extent().size() : 0)) {
    if (bucket.is_range()) resize_range(bucket, size);
    return object;
  }

  // A slot's room is part of it, and a range grows into its own.
  const size_t room = room_for(size, usable);
  const bool is_slot = room <= kLargestSlot;
  void* moved = is_slot ? take_ready_slot(bucket.site(), room) : nullptr;
  if (moved == nullptr)
    moved = allocate_with_capacity({.site = bucket.site(), .size = is_slot ? room : size}, room,
                                   std::min(size, usable));
  if (moved == nullptr) return size > usable ? nullptr : object;
  move_contents(moved, object, std::min(size, usable));
  return moved;
}

}  // namespace cling::heap
