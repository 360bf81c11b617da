// Which words are counted. A card is closed or open. A closed card has a bit for each of its words
// that is counted. The first store opens it, which takes those words out of the counts; further
// stores cost nothing, until a batch counts what the card then holds and closes it again.
//
// This is the program's side; closing.h has the batch's. Nothing here takes a lock, and all may run
// in a signal handler. In every other mode, opening a card only silences its barriers.
#pragma once

#include <atomic>
#include <cstdint>

#include "modes/refcount/shadow.h"
#include "os/extent.h"
#include CLING_FOR_PROCESSOR(modes/refcount, pointer_search.h)

namespace cling::refcount::cards {

inline constexpr size_t kWordSize = sizeof(uintptr_t);
inline constexpr size_t kWordsPerCard = kCardSize / kWordSize;

// A card's state is the bitmap of its counted words, and a checksum of those words, or else zero.
// Code without barriers may overwrite a counted word, and taking the new value out of the counts
// would rob another object of a reference. The checksum turns that into a leak.
inline constexpr uint32_t kCounted = (1U << kWordsPerCard) - 1;

inline uint32_t checksum_of(uintptr_t sum_of_granules) {
  return static_cast<uint32_t>(sum_of_granules * 0x9e3779b97f4a7c15U >> 32) & ~kCounted;
}

// About how many cards were opened that no batch has seen. Batches lower it.
extern constinit std::atomic<size_t> backlog;

// What barriers call: for at most a card's worth of bytes, and from the plugin's first version.
void open_for_store(uintptr_t address, size_t size) asm("cling_open_for_store");
void open_by_number(uintptr_t number) asm("cling_open_by_number");

void open_all(Extent bytes);
// For bytes that are about to lose their pointers, and will gain none.
void open_counted(Extent bytes);

// Counts may fall late. This comes before any are read or raised.
void finish_removals();

// Takes these whole words, which the program is done with, out of the counts.
void uncount(Extent words);
// The same for whole granules, and sets their pointers to null.
void drop_any_pointers(Extent words);

// The same for an object. Most are small and young, and so have no counted word.
[[gnu::always_inline]] inline void drop_pointers(Extent object) {
  const uintptr_t last = object.end - 1;
  Region* region = shadow.find(last);
  if (object.size() > kCardSize || region == nullptr || last % Region::kSpan < kCardSize ||
      (region->card_at(object.begin) | region->card_at(last)) != 0)
    return drop_any_pointers(object);
  PointerSearch().clear(object);
}

}  // namespace cling::refcount::cards
