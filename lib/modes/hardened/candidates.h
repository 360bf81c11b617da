// The random choice of an address. Some free slots of a site and size class are kept out of the
// pool heap, and an allocation takes any one of them. So the choice is as wide for the last free
// slot of a bucket as for the first.
#pragma once

#include <atomic>

#include "heap/bin.h"
#include "modes/hardened/slot_records.h"
#include "support/callback.h"
#include "support/random.h"

namespace cling::hardened {

// How many candidates to keep beside the one that is taken. They cost memory, so the more of them
// the process has, the more allocations a second it takes to earn another.
class Allowance {
 public:
  static size_t most(size_t slot_size);

  size_t count() const { return count_; }
  // Threads that race lose some credit, or count a few bytes twice.
  void note_allocations(size_t allocations, size_t slot_size);
  void give_up(size_t slot_size);

 private:
  Relaxed<uint16_t> credit_;
  Relaxed<uint8_t> period_;
  Relaxed<uint8_t> count_;
};

// A bin's attachment, for its owner. It stays with the bin when that gets another key.
//
// A fork can copy it between any two stores and give it to another thread. The fences make sure
// that the copy at worst loses a slot, and never has one twice.
class Candidates {
 public:
  static constexpr AttachmentKind kKind = AttachmentKind::kCandidates;
  using Slot = SlotOf<SlotRecords>;

  // Null if the bin has too few to choose from.
  [[gnu::always_inline]] static Candidates* ready_in(const heap::Bin& bin) {
    Candidates* candidates = bin.attachments.find<Candidates>();
    return candidates != nullptr && candidates->count_ > candidates->kept_ ? candidates : nullptr;
  }
  // Takes a batch of the bin's slots. Null if it cannot have any.
  static Candidates* refill(heap::Bin& bin, Random& random);
  // Returns them all to the pool heap.
  static void give_up(heap::Bin& bin);

  [[gnu::always_inline]] Slot choose(Random& random) {
    const uint32_t count = count_;
    Slot* const places = places_;
    Slot& place = places[random.next<uint8_t>() * count >> 8];
    const Slot chosen = place;
    count_ = static_cast<uint8_t>(count - 1);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    place = places[count - 1];
    return chosen;
  }

 private:
  bool make_room(size_t count, size_t most);
  bool add_from_cursor(heap::Bin& bin, size_t wanted, Random& random);

  Slot* places_ = nullptr;
  uint8_t capacity_ = 0;
  uint8_t count_ = 0;
  // What the last refill took, and how many must be left for the next.
  uint8_t batch_ = 0;
  uint8_t kept_ = 0;
  Allowance allowance_;
};

// The same for a pool of the commons, and for any thread. It puts `fresh` among the pool's
// candidates and gives any one of those. `take` gives one more that is no smaller, or null.
void* choose_shared(heap::BinKey key, size_t slot_size, void* fresh, Random& random,
                    Callback<void*()> take);

}  // namespace cling::hardened
