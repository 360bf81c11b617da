#include "modes/hardened/candidates.h"

#include <algorithm>
#include <bit>
#include <span>

#include "heap/commons.h"
#include "heap/heap.h"
#include "heap/retention.h"
#include "support/meta_heap.h"

namespace cling::hardened {
namespace {

// An object of 512 bytes has at most this, with its canary.
constexpr size_t kLargestWidelyChosen = 576;
constexpr size_t kLargestBatch = 16;
// Beyond its first page, a candidate has none until it has been used.
constexpr size_t kMostCharged = kKiB;

// What all allowances together may keep.
constinit std::atomic<size_t> allowed_bytes = 0;

// The allocations in one period that earn a candidate.
size_t price() {
  constexpr size_t kHighest = 1024;
  const size_t units = allowed_bytes / (256 * kKiB + heap::retention::resident_bytes() / 128);
  return std::clamp<size_t>(8 * units * units, 1, kHighest);
}

// What a site starts with while candidates are cheapest.
size_t free_allowance(size_t slot_size) {
  return slot_size <= 128 ? 15 : slot_size <= kLargestWidelyChosen ? 7 : 3;
}

// The attachment of a pool of the commons.
struct SharedCandidates {
  static constexpr AttachmentKind kKind = AttachmentKind::kCandidates;

  Allowance allowance;
  // It has room for the most. Places are filled in order, and never emptied.
  std::atomic<std::atomic<void*>*> places;
  std::atomic<uint8_t> count;

  void grow(size_t slot_size, Callback<void*()> take) {
    if (std::atomic<void*>* none = nullptr; places == nullptr)
      places.compare_exchange_strong(
          none, meta_heap::create_zeroed_array<std::atomic<void*>>(Allowance::most(slot_size)));
    if (places == nullptr) return;
    for (uint8_t next = count; next < allowance.count(); next = count) {
      void* slot = take();
      if (slot == nullptr) return;
      if (void* none = nullptr; !places[next].compare_exchange_strong(none, slot))
        heap::release(slot);
      count.compare_exchange_strong(next, next + 1);
    }
  }
};

}  // namespace

// With a random byte, no one of 57 to 72 has a chance above 5 in 256.
size_t Allowance::most(size_t slot_size) { return slot_size <= kLargestWidelyChosen ? 56 : 3; }

void Allowance::note_allocations(size_t allocations, size_t slot_size) {
  const size_t before = count_;
  if (before == most(slot_size)) return;
  const auto period = static_cast<uint8_t>(heap::retention::period());
  const size_t credit = (period == period_ ? credit_.get() : 0) + allocations;
  const size_t each = price();
  size_t count = std::min(before + credit / each, most(slot_size));
  // The candidates of ranges start without pages.
  if (each == 1 || slot_size > heap::kLargestSlot)
    count = std::max(count, free_allowance(slot_size));
  period_ = period;
  credit_ = static_cast<uint16_t>(credit % each);
  if (count == before) return;
  count_ = static_cast<uint8_t>(count);
  allowed_bytes += (count - before) * std::min(slot_size, kMostCharged);
}

void Allowance::give_up(size_t slot_size) {
  allowed_bytes -= count_ * std::min(slot_size, kMostCharged);
  count_ = 0;
}

bool Candidates::make_room(size_t count, size_t most) {
  if (count <= capacity_) return true;
  const size_t capacity = capacity_ == 0 ? count : std::min(2 * count, most);
  Slot* places = meta_heap::create_zeroed_array<Slot>(capacity);
  if (places == nullptr) return false;
  std::copy_n(places_, count_, places);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  places_ = places;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  capacity_ = static_cast<uint8_t>(capacity);
  return true;
}

// Takes slots from the cursor's word until there are `wanted`, or the word has no more.
bool Candidates::add_from_cursor(heap::Bin& bin, size_t wanted, Random& random) {
  SlotRecords* records = SlotRecords::attach(*bin.current, random);
  uint64_t slots = bin.free_slots();
  size_t count = count_;
  wanted = std::min(wanted, count + heap::count_bits(slots));
  const size_t slot_size = bin.slot_size;
  if (records == nullptr || !make_room(wanted, Allowance::most(slot_size) + kLargestBatch))
    return false;

  const size_t first =
      static_cast<size_t>(bin.word - bin.current->own_words()) * heap::kSlotsPerWord;
  const bool is_fetched = records->canary && slot_size <= kMostCharged;
  for (Slot* const places = places_; count < wanted; ++count) {
    const size_t index = first + os::take_lowest_bit(slots);
    places[count] = {*records, index};
    if (!is_fetched) continue;
    // The random choice hides the next address from the processor's prefetcher too. No object has
    // the last byte, and a store makes the page fault in once, where a load would lead to two.
    char* const slot = pointer_to<char>(records->base + index * slot_size);
    __builtin_prefetch(slot, 1);
    slot[slot_size - 1] = 0;
  }
  // Relaxed: as in Bin::take_slot().
  bin.word->store(slots, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  count_ = static_cast<uint8_t>(count);
  return true;
}

Candidates* Candidates::refill(heap::Bin& bin, Random& random) {
  Candidates* self = bin.attachments.find<Candidates>();
  if (self == nullptr && (self = bin.attachments.add<Candidates>(0)) == nullptr) return nullptr;
  self->allowance_.note_allocations(self->batch_, bin.slot_size);
  const size_t kept = self->allowance_.count();
  // A site with no allowance still chooses within its batch, which spans about a page.
  const size_t span = kept < 16 ? 2 * kKiB : 8 * kKiB;
  const size_t wanted = kept + std::clamp<size_t>(span / bin.slot_size, 1, kLargestBatch);
  while (self->count_ <= kept && (bin.find_slots() != 0 || heap::this_thread.own->refill(bin)) &&
         self->add_from_cursor(bin, wanted, random)) {
  }
  if (self->count_ <= kept) return nullptr;
  self->kept_ = static_cast<uint8_t>(kept);
  self->batch_ = static_cast<uint8_t>(self->count_ - kept);
  return self;
}

void Candidates::give_up(heap::Bin& bin) {
  Candidates* self = bin.attachments.find<Candidates>();
  if (self == nullptr) return;
  self->allowance_.give_up(bin.slot_size);
  self->batch_ = 0;
  const std::span slots(self->places_, std::exchange(self->count_, 0));
  std::atomic_signal_fence(std::memory_order_seq_cst);
  for (const Slot slot : slots) {
    heap::Bucket& bucket = heap::block_map.at(slot.host().base);
    if (bucket.free_remotely(slot.index())) heap::ThreadHeap::refile_anywhere(bucket);
  }
}

void* choose_shared(heap::BinKey key, size_t slot_size, void* fresh, Random& random,
                    Callback<void*()> take) {
  Attachments* pool = heap::commons::attachments_of(key);
  if (pool == nullptr) return fresh;
  auto* shared = pool->find<SharedCandidates>();
  if (shared == nullptr && (shared = pool->add<SharedCandidates>(0)) == nullptr) return fresh;
  shared->allowance.note_allocations(1, slot_size);
  if (shared->count < shared->allowance.count()) shared->grow(slot_size, take);
  const uint8_t count = shared->count;
  const size_t choice = random.below(count + 1);
  return choice == count ? fresh : shared->places[choice].exchange(fresh);
}

}  // namespace cling::hardened
