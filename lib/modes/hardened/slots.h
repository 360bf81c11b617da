// Objects of about 32 KiB at most, which share buckets.
#pragma once

#include <algorithm>

#include "heap/heap.h"
#include "modes/hardened/candidates.h"
#include "modes/hardened/thread_state.h"
#include "modes/zero_on_free/slot_bytes.h"
#include "support/options.h"

namespace cling::hardened::slots {

inline bool can_serve(size_t size, size_t alignment) {
  return size <= heap::kLargestSlot - Canary::kSize && alignment <= heap::kBlockSize;
}

// What to ask the pool heap for, so as to get any class but kEmptyClass.
constexpr size_t with_canary(size_t size) {
  return std::max(size + Canary::kSize, kEmptyClass.size() + 1);
}

[[noreturn, gnu::cold]] void report_write_after_free(uintptr_t slot);

// Whether allocate_fast() may serve this size.
inline bool is_narrow(size_t size) {
  return size - 1 < SlotRecords::kLargestNarrow - Canary::kSize;
}

// This thread's bin for an object that has bytes and no alignment, or heap::no_bin.
[[gnu::always_inline]] inline heap::Bin& find_bin(Site site, bool is_first_size, size_t size) {
  return heap::this_thread.own->find_bin({site, is_first_size
                                                    ? heap::SizeClass::exact()
                                                    : heap::SizeClass::of_slot(with_canary(size))});
}

// The common allocation, which makes no call. Null unless the bin has a choice waiting.
[[gnu::always_inline]] inline void* allocate_fast(const ThreadState& thread, const heap::Bin& bin,
                                                  size_t size, bool is_zeroed) {
  Candidates* candidates = Candidates::ready_in(bin, thread);
  if (candidates == nullptr) [[unlikely]]
    return nullptr;
  const size_t slot_size = bin.slot_size;
  const auto [address, slot] = candidates->take(slot_size);
  const SlotRecords& records = slot.host();
  if (*options.zero_on_free) {
    if (!slot_bytes::is_narrow_zero(address, slot_size)) [[unlikely]]
      report_write_after_free(address);
  } else if (is_zeroed) {
    slot_bytes::wipe_narrow(address, slot_size);
  }
  records.canary.place(address + size);
  records.publish<SlotRecords::Narrow>(slot.index(), size);
  if (address == 0) __builtin_unreachable();
  return pointer_to(address);
}

// The same for any slot, with a refill if that is due. Null if the bin cannot serve.
void* allocate_from(ThreadState& thread, heap::Bin& bin, size_t size, bool is_zeroed);

// Null if memory is exhausted. The slot has room for at least `room` bytes.
void* allocate(ThreadState& thread, const heap::Request& request, size_t room);

// Reports anything but a live object with its canary intact. Without a thread there is no delay.
void release(void* object, heap::Bucket& bucket, ThreadState* thread);
// For a live object and a size that its slot has room for. Checks its canary.
void resize(heap::Bucket& bucket, void* object, size_t size);

}  // namespace cling::hardened::slots
