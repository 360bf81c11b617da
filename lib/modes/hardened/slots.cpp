#include "modes/hardened/slots.h"

#include <algorithm>
#include <cstring>

#include "modes/hardened/candidates.h"
#include "modes/hardened/objects.h"
#include "modes/hardened/thread_state.h"
#include "modes/zero_on_free/wipe.h"
#include "os/libc.h"
#include "report/bad_access.h"
#include "support/options.h"

namespace cling::hardened {

SlotRecords* SlotRecords::attach_to(heap::Bucket& bucket, Random& random) {
  const size_t count = bucket.slot_count + 2 * kNeighboursEachSide;
  return bucket.attachments.add<SlotRecords>(count * sizeof(Record), random);
}

namespace slots {
namespace {

using heap::Bucket;
using Record = SlotRecords::Record;
constexpr unsigned kLive = SlotRecords::kLive;
constexpr ptrdiff_t kReach = SlotRecords::kNeighboursEachSide;

struct LiveObject {
  SlotRecords& records;
  size_t index;
  uintptr_t address;
  size_t size;

  Record& record() const { return records[index]; }
  uintptr_t end() const { return address + size; }
};

// From here on neighbours look at the canary. Pairs with the loads of their records.
void publish(Record& record, size_t size) {
  record.store(static_cast<uint16_t>(kLive + size), std::memory_order_release);
}

// Of two threads that free an object at the same instant, exactly one is reported.
[[gnu::always_inline]] inline void withdraw(const LiveObject& object, Operation operation) {
  const auto freed = static_cast<uint16_t>(object.size);
  // Relaxed: there is no other thread.
  if (os::is_single_threaded())
    object.record().store(freed, std::memory_order_relaxed);
  else if (object.record().exchange(freed) < kLive) [[unlikely]]
    report_bad_pointer(pointer_to(object.address), operation);
}

// Withdraws a live object from its neighbours' sight, and checks and erases its canary.
[[gnu::always_inline]] inline LiveObject take_over(Bucket& bucket, void* pointer,
                                                   Operation operation) {
  const uintptr_t address = address_of(pointer);
  const size_t index = bucket.index_of_start(address);
  SlotRecords* records = SlotRecords::of(bucket);
  const unsigned record = index < bucket.slot_count && records ? (*records)[index].load() : 0;
  if (record < kLive) [[unlikely]]
    report_bad_pointer(pointer, operation);

  const LiveObject object{*records, index, address, record - kLive};
  withdraw(object, operation);
  if (const uint64_t damage = records->canary.damage(object.end())) [[unlikely]]
    report::damaged_canary(Canary::first_damaged(object.end(), damage),
                           {address, object.size, bucket.site()});
  Canary::erase(object.end());
  return object;
}

// Another thread may free or resize a neighbour between the loads of its record and of its canary,
// and even bring back the same record. It cannot do that unseen a thousand times in a row.
// Each look writes the record back, which the exchange in withdraw() must then follow. A load could
// find the canary erased and the record still live, since that exchange is no full barrier.
void report_if_damage_lasts(Bucket& bucket, size_t index) {
  constexpr int kLooks = 1000;
  SlotRecords& records = *SlotRecords::of(bucket);
  uint16_t record = records[index];
  if (record < kLive) return;
  const report::Object object{bucket.address_of_slot(index), record - kLive, bucket.site()};
  const uintptr_t end = object.address + object.size;
  const uint64_t damage = records.canary.damage(end);
  for (int look = 0; look < kLooks; ++look) {
    if (!records[index].compare_exchange_strong(record, record) || records.canary.damage(end) == 0)
      return;
  }
  if (damage != 0) report::damaged_canary(Canary::first_damaged(end, damage), object);
}

[[gnu::cold, gnu::noinline]] void examine_neighbours(Bucket& bucket, size_t index) {
  const size_t end = std::min<size_t>(index + kReach + 1, bucket.slot_count);
  for (size_t other = index - std::min<size_t>(index, kReach); other < end; ++other)
    report_if_damage_lasts(bucket, other);
}

// Looks at the first byte of each canary. Which neighbours are live is as good as random, so there
// is no branch: for one that is not, it reads the byte that it compares with.
[[gnu::always_inline]] inline void check_neighbours(Bucket& bucket, const LiveObject& object) {
  const size_t stride = bucket.size_units;
  // A page-aligned object gets such a slot, and its program may protect the page of its canary.
  if (stride % heap::kRangeGrain == 0) return;
  const uintptr_t intact = object.records.canary.address_of_first_byte();
  const uint8_t expected = Canary::first_byte_at(intact);
  uint8_t damage = 0;
#pragma GCC unroll 8
  for (ptrdiff_t step = -kReach; step <= kReach; ++step) {
    if (step == 0) continue;
    // kLive is the sign bit, so this is the size less kLive for a live object. Pairs with
    // publish().
    const intptr_t record =
        static_cast<int16_t>((&object.record())[step].load(std::memory_order_acquire));
    const uintptr_t end = object.address + step * stride + kLive + record;
    damage |= Canary::first_byte_at(intact + ((end - intact) & record >> 63)) ^ expected;
  }
  if (damage != 0) [[unlikely]]
    examine_neighbours(bucket, object.index);
}

// The random choice hides the next address from the processor's prefetcher too.
[[gnu::always_inline]] inline void* take_slot(heap::Bin& bin) {
  if (bin.free_slots() == 0) [[unlikely]]
    return heap::this_thread.own->take_slot(bin.key, bin.slot_size);
  char* slot = static_cast<char*>(bin.take_slot(bin.free_slots()));
  __builtin_prefetch(slot, 1);
  __builtin_prefetch(slot + bin.slot_size - 1, 1);
  return slot;
}

[[gnu::noinline]] heap::Bin* make_bin(const heap::Request& request, size_t size) {
  heap::Request padded = request;
  padded.size = size;
  return heap::bin_for(*heap::this_thread.own, padded);
}

// As heap::bin_for(), with the common case inline.
[[gnu::always_inline]] inline heap::Bin* bin_for(const heap::Request& request, size_t size) {
  const heap::BinKey key(request.site, request.is_first_size ? heap::SizeClass::exact()
                                                             : heap::SizeClass::of_slot(size));
  heap::Bin& bin = heap::this_thread.own->find_bin(key);
  if (bin.key != key || request.alignment > heap::kMinimumAlignment) [[unlikely]]
    return make_bin(request, size);
  return &bin;
}

}  // namespace

void* allocate(const heap::Request& request, size_t room) {
  ThreadState* thread = ThreadState::current();
  if (thread == nullptr) [[unlikely]]
    return nullptr;
  heap::Bin* bin = bin_for(request, room + 1);
  if (bin == nullptr) [[unlikely]]
    return nullptr;
  void* object = choose(*bin, candidate_count(bin->slot_size), thread->random,
                        [bin] { return take_slot(*bin); });
  if (object == nullptr) [[unlikely]]
    return nullptr;

  const uintptr_t address = address_of(object);
  Bucket& bucket = *heap::block_map.find(address);
  SlotRecords* records = SlotRecords::of(bucket);
  if (records == nullptr && !(records = SlotRecords::attach_to(bucket, thread->random)))
      [[unlikely]] {
    heap::release(object);
    return nullptr;
  }
  if (options.zero_on_free == true)
    check_wiped({address, bucket.slot_size(), request.site});
  else if (request.is_zeroed)
    std::memset(object, 0, request.size);
  records->canary.place(address + request.size);
  publish((*records)[bucket.index_of_start(address)], request.size);
  return object;
}

void release(Bucket& bucket, void* pointer) {
  const LiveObject object = take_over(bucket, pointer, Operation::kFree);
  check_neighbours(bucket, object);
  if (options.zero_on_free == true) wipe({object.address, object.end()});
  if (ThreadState* thread = ThreadState::current()) [[likely]]
    return thread->slots.push(pointer, bucket.size_units);
  heap::release(pointer);
}

bool resize(Bucket& bucket, void* pointer, size_t size) {
  const size_t slot_size = bucket.slot_size();
  if (size >= slot_size || !heap::stays_in_place(size, slot_size)) return false;
  const LiveObject object = take_over(bucket, pointer, Operation::kRealloc);
  if (size < object.size && options.zero_on_free == true)
    wipe({object.address + size, object.end()});
  object.records.canary.place_after_contents(object.address + size);
  publish(object.record(), size);
  return true;
}

}  // namespace slots
}  // namespace cling::hardened
