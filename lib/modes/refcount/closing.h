// The batch's side of cards.h: reading the open cards, counting their pointers and closing them.
#pragma once

#include <array>
#include <cstdint>

#include "modes/refcount/candidates.h"
#include "modes/refcount/cards.h"
#include "os/safe_read.h"
#include "support/callback.h"

namespace cling::refcount {

// It needs scan::lock(). It holds addresses, so it must lie in the meta-heap, where no scan reads
// it. Zero bytes are a valid value.
class Closer {
 public:
  struct Progress {
    bool is_complete = true;
    size_t cards_read = 0;
  };

  // These two are for the time when the other threads are stopped.

  // A thread that holds `address` may be between a barrier and its store, so the cards that the
  // store could touch stay open through the next close().
  static void hold(uintptr_t address);
  // Marks what the open cards point to, and closes them, until it has counted about `budget` cards
  // and pointers.
  Progress close(const Candidates& candidates, size_t budget);

  // Visits each word that is counted or lies in an open card, with its place.
  void for_each_watched_word(Callback<void(uintptr_t place, uintptr_t value)> visit);

 private:
  class Pass;

  static constexpr size_t kWordsPerSheet = kSheetSize / cards::kWordSize;
  // Cards and counts lie anywhere, so most of the time goes in waiting for memory. They are
  // gathered this many at a time, and then the processor can wait for many at once.
  static constexpr size_t kCardsAtOnce = 64;
  static constexpr size_t kPointersAtOnce = 256;

  const uintptr_t* read_sheet(uintptr_t address, os::SafeReader& reader);

  alignas(kCardSize) std::array<uintptr_t, kWordsPerSheet> sheet_copy_;
  std::array<uintptr_t, kCardsAtOnce> sheets_;
  std::array<uintptr_t, kPointersAtOnce + kWordsPerSheet> to_mark_, to_count_;
};

}  // namespace cling::refcount
