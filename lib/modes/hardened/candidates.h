// The random choice of an address. Some free slots of a site and size class are kept out of the
// pool heap, and an allocation takes any one of them. So the choice is as wide for the last free
// slot of a bucket as for the first.
#pragma once

#include <algorithm>
#include <atomic>

#include "heap/bin.h"
#include "modes/hardened/allowance.h"
#include "modes/hardened/slot_records.h"
#include "modes/hardened/thread_state.h"
#include "support/random.h"

namespace cling::hardened {

// A bin's attachment, for its owner. It stays with the bin when that gets another key.
//
// The choices for a batch of allocations are made at once, and wait at the end of the array. That
// keeps them off the path to the address.
//
// A fork can copy it between any two stores and give it to another thread. The fences make sure
// that the copy at worst loses slots, and never has one twice.
class Candidates {
 public:
  static constexpr AttachmentKind kKind = AttachmentKind::kCandidates;
  using Slot = SlotOf<SlotRecords>;

  // Null unless a choice is waiting that was made in this process.
  [[gnu::always_inline]] static Candidates* ready_in(const heap::Bin& bin,
                                                     const ThreadState& thread) {
    Candidates* self = bin.attachments.find<Candidates>();
    return self != nullptr && self->count_ > self->kept_ && self->forks_ == thread.forks ? self
                                                                                         : nullptr;
  }
  // Takes a batch of the bin's slots, and chooses as many. Null if the bin cannot have any.
  static Candidates* refill(heap::Bin& bin, ThreadState& thread);
  // Returns them all to the pool heap.
  static void give_up(heap::Bin& bin);

  struct Chosen {
    uintptr_t address;
    Slot slot;
  };
  [[gnu::always_inline]] Chosen take(size_t slot_size) {
    const size_t count = count_ - size_t{1};
    const Chosen chosen{next_address_, places_[count]};
    count_ = static_cast<uint8_t>(count);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    look_ahead(std::max<size_t>(count, 1), slot_size);
    return chosen;
  }

 private:
  // The processor cannot guess the next address.
  [[gnu::always_inline]] void look_ahead(size_t count, size_t slot_size) {
    const Slot next = places_[count - 1];
    next_address_ = next.host().base + next.index() * slot_size;
    __builtin_prefetch(pointer_to(next_address_), 1);
    __builtin_prefetch(pointer_to(next_address_ + slot_size - 1), 1);
  }

  bool make_room(size_t count, size_t most);
  bool add_from_cursor(heap::Bin& bin, size_t wanted, Random& random);
  void choose(size_t slot_size, Random& random);

  Slot* places_ = nullptr;
  // That of the last place. A fork may leave it stale, but the child chooses afresh.
  uintptr_t next_address_ = 0;
  uint8_t capacity_ = 0;
  uint8_t count_ = 0;
  // What the last refill chose, and how many it left for the next.
  uint8_t batch_ = 0;
  uint8_t kept_ = 0;
  Allowance allowance_;
  uint32_t forks_ = 0;
};

}  // namespace cling::hardened
