#include "modes/hardened/slots.h"

#include <cstring>

#include "heap/commons.h"
#include "modes/hardened/neighbours.h"
#include "modes/hardened/objects.h"
#include "modes/hardened/shared_candidates.h"
#include "modes/quarantine/quarantine.h"
#include "modes/zero_on_free/wipe.h"
#include "os/libc.h"
#include "report/bad_access.h"

namespace cling::hardened::slots {
namespace {

using heap::Bucket;
using Narrow = SlotRecords::Narrow;
using Wide = SlotRecords::Wide;

heap::Shape shape_of(const heap::Request& request, size_t room) {
  const bool is_plain = request.alignment <= heap::kMinimumAlignment;
  if (room == 0 && is_plain && options.guard_empty)
    return {{request.site, kEmptyClass}, kEmptyClass.size()};
  heap::Request padded = request;
  padded.size = request.is_first_size && is_plain ? room + Canary::kSize : with_canary(room);
  return heap::shape_of(padded);
}

// Where a thread has no bin. Even a pool with no candidates gives one of four slots, if that
// takes no more pages.
void* take_shared(heap::Shape shape, Random& random) {
  const unsigned skips = shape.slot_size <= 512 ? random.below(4) : 0;
  void* fresh = heap::this_thread.own->take_shared_slot(shape.key, shape.slot_size, skips);
  if (fresh == nullptr) return nullptr;
  const Bucket& bucket = heap::block_map.at(address_of(fresh));
  return choose_shared(bucket.key, bucket.slot_size(), fresh, random, [&bucket] {
    return heap::commons::take_slot(bucket.key, bucket.slot_size()).object;
  });
}

[[gnu::always_inline]] inline void* hand_out(uintptr_t slot, const SlotRecords& records,
                                             size_t index, size_t slot_size, size_t size,
                                             bool is_zeroed) {
  if (records.canary) [[likely]] {
    // Reading a large slot that was never used would fault its pages in twice.
    if (*options.zero_on_free &&
        (slot_size <= kKiB || is_zeroed || records.read(slot_size, index).size != 0)) {
      if (!slot_bytes::is_zero(slot, slot_size)) report_write_after_free(slot);
    } else if (is_zeroed) {
      std::memset(pointer_to(slot), 0, size);
    }
    records.canary.place(slot + size);
  }
  records.publish(slot_size, index, size);
  return pointer_to(slot);
}

[[gnu::always_inline]] inline Candidates* ready_or_refilled(heap::Bin& bin, ThreadState& thread) {
  Candidates* candidates = Candidates::ready_in(bin, thread);
  return candidates != nullptr ? candidates : Candidates::refill(bin, thread);
}

// Ends an object's life, and gives its size. Of two threads that do so at the same instant, exactly
// one is reported.
template <class Record>
[[gnu::always_inline]] inline size_t withdraw(SlotRecords& records, size_t index, void* object,
                                              Operation operation) {
  std::atomic<Record>& record = records.at<Record>(index);
  const intptr_t live = record;  // NOLINT(*-char-misuse)
  if (live >= 0) [[unlikely]]
    report_bad_pointer(object, operation);
  const auto size = static_cast<size_t>(live - SlotRecords::kLive<Record>);
  // Relaxed: there is no other thread.
  if (os::is_surely_single_threaded())
    record.store(static_cast<Record>(size), std::memory_order_relaxed);
  else if (record.exchange(static_cast<Record>(size)) >= 0) [[unlikely]]
    report_bad_pointer(object, operation);
  records.forget_alignment(index);
  return size;
}

[[noreturn, gnu::cold, gnu::noinline]] void report_overflow(uintptr_t end, uint64_t damage) {
  report::damaged_canary(Canary::first_damaged(end, damage), *find_object(end));
}

[[gnu::always_inline]] inline void check_canary(const SlotRecords& records, uintptr_t end) {
  if (const uint64_t damage = records.canary.damage(end)) [[unlikely]]
    report_overflow(end, damage);
}

[[gnu::always_inline]] inline void hold_back(Bucket& bucket, size_t index, size_t slot_size,
                                             ThreadState* thread) {
  if (*options.mode == ModeName::kHardenedQuarantine)
    return quarantine::retire_wiped({&bucket, index});
  if (thread == nullptr) [[unlikely]]
    return heap::release_live(bucket, index);
  thread->slots.push(bucket, index, slot_size);
}

template <class Record>
[[gnu::always_inline]] inline void wipe_and_hold_back(Bucket& bucket, size_t index, Extent object,
                                                      ThreadState* thread) {
  const size_t slot_size = bucket.size_units;
  if (!is_wiping())
    Canary::erase(object.end);
  else if (std::is_same_v<Record, Narrow>)
    slot_bytes::wipe_narrow(object.begin, slot_size);
  else if (slot_size <= 4 * kKiB)
    std::memset(pointer_to(object.begin), 0, object.size() + Canary::kSize);
  else
    wipe({object.begin, object.end + Canary::kSize});
  hold_back(bucket, index, slot_size, thread);
}

// Out of line, so that the common free makes only tail calls.
template <class Record>
[[gnu::cold, gnu::noinline]] void examine_and_go_on(Bucket& bucket, size_t index, Extent object,
                                                    ThreadState* thread) {
  examine_neighbours(bucket, index);
  wipe_and_hold_back<Record>(bucket, index, object, thread);
}

template <class Record>
[[gnu::always_inline]] inline void release_as(void* pointer, Bucket& bucket, ThreadState* thread,
                                              SlotRecords& records, size_t index) {
  const size_t slot_size = bucket.size_units;
  const size_t size = withdraw<Record>(records, index, pointer, Operation::kFree);
  if (!records.canary) [[unlikely]]
    return hold_back(bucket, index, slot_size, thread);
  const Extent object = Extent::at(address_of(pointer), size);
  check_canary(records, object.end);
  // A page-aligned object gets such a slot, and its program may protect the page of its canary.
  const bool may_be_protected = std::is_same_v<Record, Wide> && slot_size % heap::kRangeGrain == 0;
  if (!may_be_protected &&
      are_neighbours_suspect<Record>(records, index, slot_size, size, object.end)) [[unlikely]]
    return examine_and_go_on<Record>(bucket, index, object, thread);
  wipe_and_hold_back<Record>(bucket, index, object, thread);
}

[[gnu::noinline]] void release_wide(void* object, Bucket& bucket, ThreadState* thread,
                                    SlotRecords& records, size_t index) {
  release_as<Wide>(object, bucket, thread, records, index);
}

}  // namespace

void report_write_after_free(uintptr_t slot) {
  const heap::Slot found = *heap::find_slot(slot);
  report::write_after_free(first_nonzero(Extent::at(slot, found.bucket->slot_size())),
                           object_in(found));
}

void* allocate_from(ThreadState& thread, heap::Bin& bin, size_t size, bool is_zeroed) {
  Candidates* candidates = &bin == &heap::no_bin ? nullptr : ready_or_refilled(bin, thread);
  if (candidates == nullptr) [[unlikely]]
    return nullptr;
  const auto [address, slot] = candidates->take(bin.slot_size);
  return hand_out(address, slot.host(), slot.index(), bin.slot_size, size, is_zeroed);
}

void* allocate(ThreadState& thread, const heap::Request& request, size_t room) {
  const heap::Shape shape = shape_of(request, room);
  heap::Bin* bin = heap::this_thread.own->bin_for(shape.key, shape.slot_size);
  Candidates* candidates = bin == nullptr ? nullptr : ready_or_refilled(*bin, thread);
  const uintptr_t address = candidates != nullptr ? candidates->take(shape.slot_size).address
                                                  : address_of(take_shared(shape, thread.random));
  if (address == 0) return nullptr;

  Bucket& bucket = heap::block_map.at(address);
  const size_t index = bucket.index_of_start(address);
  SlotRecords* records = SlotRecords::attach(bucket, thread.random);
  if (records != nullptr && records->set_alignment(bucket, index, request.alignment))
    return hand_out(address, *records, index, bucket.slot_size(), request.size, request.is_zeroed);
  heap::release_live(bucket, index);
  return nullptr;
}

void release(void* object, Bucket& bucket, ThreadState* thread) {
  const size_t index = bucket.index_of_start(address_of(object));
  SlotRecords* records = SlotRecords::of(bucket);
  if (index >= bucket.slot_count || records == nullptr) [[unlikely]]
    report_bad_pointer(object, Operation::kFree);
  if (!SlotRecords::is_narrow(bucket.size_units))
    return release_wide(object, bucket, thread, *records, index);
  release_as<Narrow>(object, bucket, thread, *records, index);
}

void resize(Bucket& bucket, void* object, size_t size) {
  SlotRecords& records = *SlotRecords::of(bucket);
  const uintptr_t address = address_of(object);
  const size_t index = bucket.index_of_start(address);
  const size_t old_size = SlotRecords::is_narrow(bucket.size_units)
                              ? withdraw<Narrow>(records, index, object, Operation::kRealloc)
                              : withdraw<Wide>(records, index, object, Operation::kRealloc);
  check_canary(records, address + old_size);
  Canary::erase(address + old_size);
  if (size < old_size && is_wiping()) wipe({address + size, address + old_size});
  records.canary.place(address + size);
  records.publish(bucket.size_units, index, size);
}

}  // namespace cling::hardened::slots
