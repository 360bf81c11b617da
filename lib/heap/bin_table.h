#pragma once

#include <algorithm>

#include "heap/bin.h"

namespace cling::heap {

// It has no key and no free slot.
extern constinit Bin no_bin;

// The bins of one heap. Its owner reads it with no lock, and changes it under the heap's lock.
class BinTable {
 public:
  // For a key that is absent, no_bin.
  [[gnu::always_inline]] Bin& find(BinKey key) const {
    uint32_t index = hash(key);
    Bin* bin = bins_[index & mask_];
    while (bin->key != key) [[unlikely]] {
      if (bin->key == BinKey()) break;
      bin = bins_[++index & mask_];
    }
    return *bin;
  }

  // For a key that is absent. Null if the meta-heap is exhausted.
  Bin* add(BinKey key);

  // What the next add() would take from the meta-heap.
  size_t cost_of_adding() const;

  // `should_go` must not look bins up. A bin that goes has no key until it is used again, and
  // keeps its attachments.
  void remove_if(Callback<bool(Bin&)> should_go);

  void for_each(Callback<void(Bin&)> visit) const;
  size_t size() const { return count_; }

 private:
  static uint32_t hash(BinKey key) {
    return static_cast<uint32_t>(key.bits() * uint64_t{0x4f1bbcdd} >> 18);
  }

  // Bins come in batches of whole cache lines, so that no two threads share one.
  static constexpr size_t kBatch = 8;

  bool is_crowded() const { return count_ >= mask_ / 3; }
  size_t next_capacity() const { return std::max<size_t>(32, (mask_ + size_t{1}) * 2); }
  bool grow();
  void keep_unused(Bin& bin);
  void insert(Bin& bin);

  static constinit Bin* empty_table;

  Bin** bins_ = &empty_table;
  uint32_t mask_ = 0;
  uint32_t count_ = 0;
  // Linked through `word_base`, which means nothing while a bin has no slots.
  Bin* unused_ = nullptr;
};

}  // namespace cling::heap
