// Objects of about 32 KiB at most, which share buckets.
#pragma once

#include <algorithm>

#include "heap/heap.h"
#include "modes/hardened/candidates.h"
#include "modes/hardened/narrow_slot.h"
#include "modes/hardened/thread_state.h"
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

// The common allocation: of a narrow slot, with no alignment, from a bin that has its candidates
// ready. It makes no call, and gives null for anything else.
[[gnu::always_inline]] inline void* allocate_fast(ThreadState& thread, Site site,
                                                  bool is_first_size, size_t size, bool is_zeroed) {
  if (size == 0 || !SlotRecords::is_narrow(size) || !SlotRecords::is_narrow(size + Canary::kSize))
    return nullptr;
  const heap::Bin& bin = heap::this_thread.own->find_bin(
      {site,
       is_first_size ? heap::SizeClass::exact() : heap::SizeClass::of_slot(with_canary(size))});
  Candidates* candidates = Candidates::ready_in(bin);
  if (candidates == nullptr || !thread.random.has_byte_ready()) [[unlikely]]
    return nullptr;

  const size_t slot_size = bin.slot_size;
  const Candidates::Slot slot = candidates->choose(thread.random);
  const SlotRecords& records = slot.host();
  const uintptr_t address = records.base + slot.index() * slot_size;
  if (*options.zero_on_free) {
    if (!narrow_slot::is_zero(address, slot_size)) [[unlikely]]
      report_write_after_free(address);
  } else if (is_zeroed) {
    narrow_slot::wipe(address, slot_size);
  }
  records.canary.place(address + size);
  records.publish<SlotRecords::Narrow>(slot.index(), size);
  if (address == 0) __builtin_unreachable();
  return pointer_to(address);
}

// Null if memory is exhausted. The slot has room for at least `room` bytes.
void* allocate(ThreadState& thread, const heap::Request& request, size_t room);

// Reports anything but a live object with its canary intact. Without a thread there is no delay.
void release(void* object, heap::Bucket& bucket, ThreadState* thread);
// For a live object and a size that its slot has room for. Checks its canary.
void resize(heap::Bucket& bucket, void* object, size_t size);

}  // namespace cling::hardened::slots
