// Which words are counted. A card is closed or open. A closed card has a bit for each of its words
// that is counted. The first store opens it, which takes those words out of the counts; further
// stores cost nothing, and the next batch counts what the card then holds and closes it again.
#pragma once

#include <cstdint>

#include "modes/refcount/shadow.h"
#include "os/extent.h"
#include "scan/words.h"
#include "support/callback.h"
#include CLING_FOR_PROCESSOR(modes/refcount, pointer_search.h)

namespace cling::refcount::cards {

inline constexpr size_t kWordSize = sizeof(uintptr_t);
inline constexpr size_t kWordsPerCard = kCardSize / kWordSize;
// The part of a card's state that is its bitmap.
inline constexpr uint32_t kCounted = (1U << kWordsPerCard) - 1;

// Until this is called, and so in every other mode, opening a card only silences its barriers.
void start();

// These take no lock, and may run in a signal handler.

void open(uintptr_t card);
// What a barrier calls.
void open_for_barrier(uintptr_t card) asm("cling_open_card");
void open_all(Extent bytes);
// For bytes that are about to lose their pointers, and will gain none.
void open_counted(Extent bytes);
// Takes the pointers in these whole granules out of the counts, and sets them to null.
void drop_any_pointers(Extent words);

// The same for an object. Most are small and young, and so have no counted word.
[[gnu::always_inline]] inline void drop_pointers(Extent object) {
  const uintptr_t last = object.end - 1;
  Region* region = shadow.find(last);
  if (object.size() > kCardSize || region == nullptr || last % Region::kSpan < kCardSize ||
      ((region->card_at(object.begin) | region->card_at(last)) & kCounted) != 0)
    return drop_any_pointers(object);
  PointerSearch().clear(object);
}

// These two are for the time when the other threads are stopped.

// A thread that holds `address` may be between a barrier and its store, so the cards that the store
// could touch stay open through the next close_all().
void hold(uintptr_t address);
// Gives the contents of the held cards to `visit_held`, and returns how many cards it closed.
size_t close_all(Callback<void(scan::Words)> visit_held);

// Visits each word that is counted or lies in an open card, with its place. Needs scan::lock().
void for_each_watched_word(Callback<void(uintptr_t place, uintptr_t value)> visit);

}  // namespace cling::refcount::cards
