// Which words are counted. A card is closed or open. A closed card has a bit for each of its words
// that is counted. The first store opens it, which takes those words out of the counts; further
// stores cost nothing, and the next batch counts what the card then holds and closes it again.
#pragma once

#include <cstdint>

#include "os/extent.h"
#include "scan/words.h"
#include "support/callback.h"

namespace cling::refcount::cards {

// Until this is called, and so in every other mode, opening a card only silences its barriers.
void start();

// These four take no lock, and may run in a signal handler.

// What a barrier calls.
void open(uintptr_t card) asm("cling_open_card");
void open_all(Extent bytes);
// For bytes that are about to lose their pointers, and will gain none.
void open_counted(Extent bytes);
// Takes the pointers in these aligned words out of the counts, and sets them to null.
void drop_pointers(Extent words);

// These two are for the time when the other threads are stopped.

// A thread that holds `address` may be between a barrier and its store, so the cards that the store
// could touch stay open through the next close_all().
void hold(uintptr_t address);
// Gives the contents of the held cards to `visit_held`, and returns how many cards it closed.
size_t close_all(Callback<void(scan::Words)> visit_held);

// Visits each word that is counted or lies in an open card, with its place. Needs scan::lock().
void for_each_watched_word(Callback<void(uintptr_t place, uintptr_t value)> visit);

}  // namespace cling::refcount::cards
