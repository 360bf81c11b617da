#include "modes/hardened/candidates.h"

#include <algorithm>
#include <span>

#include "heap/heap.h"
#include "support/meta_heap.h"

namespace cling::hardened {
namespace {

constexpr size_t kLargestBatch = 16;

}  // namespace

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
  for (Slot* const places = places_; count < wanted; ++count)
    places[count] = {*records, first + os::take_lowest_bit(slots)};
  // A slot is read before it is written, which would fault a new page in twice. No object has a
  // slot's last byte, and a batch of small slots seldom has more pages than its ends.
  if (records->canary && slot_size <= kKiB) {
    for (const Slot end : {places_[count_], places_[count - 1]})
      *pointer_to<char>(records->base + (end.index() + 1) * slot_size - 1) = 0;
  }
  // Relaxed: as in Bin::take_slot().
  bin.word->store(slots, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  count_ = static_cast<uint8_t>(count);
  return true;
}

void Candidates::choose(size_t slot_size, Random& random) {
  Slot* const places = places_;
  const uint8_t count = std::exchange(count_, 0);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  const size_t kept = kept_;
  std::reverse(places + kept, places + count);
  for (size_t left = count; left > kept; --left) {
    // A bin that keeps few chooses from the rest of the batch too.
    const size_t width = std::min(left, std::max(kept + 1, kLargestBatch));
    const size_t choice = random.below(static_cast<uint16_t>(width));
    std::swap(places[choice < kept ? choice : left - 1 - (choice - kept)], places[left - 1]);
  }
  look_ahead(count, slot_size);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  count_ = count;
}

Candidates* Candidates::refill(heap::Bin& bin, ThreadState& thread) {
  Candidates* self = bin.attachments.find<Candidates>();
  if (self == nullptr && (self = bin.attachments.add<Candidates>(0)) == nullptr) return nullptr;
  self->allowance_.note_allocations(std::exchange(self->batch_, 0), bin.slot_size);
  // From here on no choice is waiting, even if the bin then gives too few slots.
  const size_t kept = self->kept_ = static_cast<uint8_t>(self->allowance_.count());
  // A site with no allowance still chooses within its batch, which spans about a page.
  const size_t span = kept < 16 ? 2 * kKiB : 8 * kKiB;
  const size_t wanted = kept + std::clamp<size_t>(span / bin.slot_size, 1, kLargestBatch);
  while (self->count_ <= kept && (bin.find_slots() != 0 || heap::this_thread.own->refill(bin)) &&
         self->add_from_cursor(bin, wanted, thread.random)) {
  }
  if (self->count_ <= kept) return nullptr;
  self->batch_ = static_cast<uint8_t>(self->count_ - kept);
  self->choose(bin.slot_size, thread.random);
  self->forks_ = thread.forks;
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

}  // namespace cling::hardened
