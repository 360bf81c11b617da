// How large a new bucket is.
#pragma once

#include "heap/bucket.h"

namespace cling::heap {

// What a bin, or a pool in the commons, has had so far. It starts with small runs in shared blocks,
// because most pools hold a handful of objects, and goes on to whole blocks and larger buckets.
class Plan {
 public:
  // Null if memory is exhausted.
  Bucket* make_bucket(BinKey key, size_t slot_size, bool may_be_dense = true) const;

  // For a bucket that is new or comes from the commons.
  void note_taken(const Bucket& bucket);
  // For one of whole blocks that was found empty under the cursor.
  void note_unneeded(const Bucket& bucket);
  void note_exhausted_starter() { starter_refills_ += has_outgrown_starters() ? 0 : 1; }
  // For one whose cursor has come to its end. It may wait for a page, so hold no lock.
  void note_filled(const Bucket& bucket);

  size_t buckets_taken() const { return starters_taken_ + blocks_taken_; }
  bool wants_starter(size_t slot_size) const;
  // Whether the bin moves between its starter runs so often that a whole bucket would pay.
  bool has_outgrown_starters() const { return starter_refills_ >= 64; }
  // Whether its next bucket is likely to be filled soon.
  bool is_dense(size_t slot_size) const;

 private:
  unsigned next_run_shift(size_t slot_size) const;

  uint16_t blocks_taken_ = 0;
  uint8_t starters_taken_ = 0;
  uint8_t starter_refills_ = 0;
  bool fills_large_slots_ = false;
  // No bucket has been filled since the last was taken.
  bool is_latest_new_ = false;
};

// A new range of the key's class, or at least for `size` bytes. Null if memory is exhausted.
Bucket* make_range(BinKey key, size_t size, size_t alignment, bool is_growing);

}  // namespace cling::heap
