// One thread's share of a pool, for one size class.
#pragma once

#include <atomic>
#include <cstdint>

#include "heap/bucket.h"
#include "heap/bucket_plan.h"
#include "heap/spares.h"
#include "os/processor.h"

namespace cling::heap {

// The cursor of a bin with nothing to give points here. It stays zero.
extern constinit BitmapWord no_slots;

// Only the owning thread uses the cursor and changes `current`. Its heap's lock guards the lists.
struct Bin {
  // Relaxed: no other thread writes the word while its bucket is current.
  [[gnu::always_inline]] uint64_t free_slots() const {
    return word->load(std::memory_order_relaxed);
  }

  // Hands out the lowest of `slots`, which is what free_slots() gave and is not zero.
  [[gnu::always_inline]] void* take_slot(uint64_t slots) const {
    const uint32_t offset = os::take_lowest_bit(slots) * slot_size;
    // Relaxed: handing the object to another thread orders this before its free.
    word->store(slots, std::memory_order_relaxed);
    if (word_base + offset == 0) __builtin_unreachable();
    return pointer_to(word_base + offset);
  }

  // The same as free_slots(), but it looks further on in the current bucket too.
  [[gnu::always_inline]] uint64_t find_slots() {
    const uint64_t slots = free_slots();
    if (slots != 0) [[likely]]
      return slots;
    return advance() ? free_slots() : 0;
  }

  // Moves the cursor on to a word of the current bucket that has a free slot, if there is one.
  [[gnu::always_inline]] bool advance() {
    return word != &no_slots && seek(static_cast<size_t>(word - current->own_words()) + 1);
  }

  // The same, from the word with this index.
  [[gnu::always_inline]] bool seek(size_t index) {
    BitmapWord* const words = current->own_words();
    for (const size_t count = current->word_count(); index < count; ++index) {
      // Relaxed: as in free_slots().
      if (words[index].load(std::memory_order_relaxed) == 0) continue;
      // A fork can copy the cursor between any two of these stores, and each state is valid.
      word = &no_slots;
      std::atomic_signal_fence(std::memory_order_seq_cst);
      word_base = current->address_of_slot(index * kSlotsPerWord);
      std::atomic_signal_fence(std::memory_order_seq_cst);
      word = &words[index];
      return true;
    }
    return false;
  }

  BinKey key;
  // Zero for ranges, which never have a cursor.
  uint32_t slot_size = 0;
  // The cursor: a live word of the current bucket's bitmap, and the address of its first slot.
  BitmapWord* word = &no_slots;
  uintptr_t word_base = 0;

  Bucket* current = nullptr;
  Stock stock;
  Attachments attachments;
  Plan plan;
  // It could not have a bucket, and does not ask again until it has proved busy again.
  bool is_denied = false;
  // It has not been used since its heap's last review.
  bool is_parked = false;
};

}  // namespace cling::heap
