// Decides which sites and sizes a thread serves from bins of its own, and which from the commons.
#pragma once

#include <array>

#include "heap/bucket.h"
#include "heap/budget.h"

namespace cling::heap {

// Counts how often a thread has had to wait for the commons.
class Contention {
 public:
  // True when that is more than one time in nine, for a while: threads are running side by side.
  // A holder that loses its processor makes others wait too, but only once each.
  bool is_high_after(bool has_waited);

 private:
  uint16_t level_ = 0;
};

// For a heap's thread, or under its lock while it has none.
class Borrower {
 public:
  // The process's first heap pays for little, since most programs have one busy thread or none.
  constexpr explicit Borrower(bool is_first) : is_first_(is_first) {}

  // Such a bin is never given up.
  bool gets_for_nothing(BinKey key) const;

  void note_new_thread() { samples_ = 0; }

  enum class Verdict : uint8_t { kUnsampled, kRare, kBusy };
  // For each request that the commons serve.
  Verdict note_shared(BinKey key, bool has_waited, size_t heap_count);
  // Whether a bin need not prove busy. The first heap's need not, until its budget runs short.
  bool is_eager_for(BinKey key) const {
    return gets_for_nothing(key) || (is_first_ && !was_refused_ && !has_reviewed_);
  }

  // These refuse what the budget does not cover.
  bool pay_for_bin(BinKey key, size_t table_bytes);
  bool pay_for_table(size_t bytes);
  bool could_pay_for_cursor(size_t bytes);
  bool pay_for_cursor(const Bucket& bucket);
  void refund_bin(BinKey key);
  void refund_cursor(const Bucket& bucket);
  void settle() { cursors_.settle(cursor_bytes_); }

  // Whether to look for unused bins now. That takes `steps`.
  bool starts_review(size_t steps);

 private:
  struct Sighting {
    BinKey key;
    uint32_t count = 0;
  };

  size_t fee_for(BinKey key) const;
  size_t fee_for(const Bucket& bucket) const;
  bool pay(Budget& budget, size_t& total, size_t bytes);

  Budget tables_{Budget::kTables};
  Budget cursors_{Budget::kCursors};
  size_t table_bytes_ = 0;
  size_t cursor_bytes_ = 0;
  size_t shared_since_review_ = 0;
  uint32_t until_sample_ = 1;
  uint32_t random_ = 0;
  // By the present thread.
  size_t samples_ = 0;
  Contention contention_;
  bool is_first_;
  bool was_refused_ = false;
  bool has_reviewed_ = false;
  // The sampled requests, each until another takes its place.
  std::array<Sighting, 64> sightings_{};
};

}  // namespace cling::heap
