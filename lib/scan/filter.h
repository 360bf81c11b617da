// The addresses that a scan looks for, in a form that rejects most words in a few instructions.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "os/context.h"
#include "os/extent.h"
#include "scan/scratch.h"
#include "scan/words.h"
#include "support/callback.h"

namespace cling::scan {

// One bit for each granule of addresses, in leaves that a table finds. The table wraps around, and
// a leaf that cannot be allocated counts as full, so a search may report too much but never too
// little.
class Filter {
 public:
  static constexpr unsigned kLeafBits = 12;
  static constexpr size_t kWordsPerLeaf = (size_t{1} << kLeafBits) / 64;

  // What a search reads.
  struct View {
    Extent bounds;
    unsigned granule_bits;
    size_t table_mask;
    // For each leaf's worth of addresses, the index in `leaves` of its first word.
    const uint32_t* table;
    const uint64_t* leaves;

    // The top bits of `granule` are ignored, so it may be an address rotated by granule_bits.
    [[gnu::always_inline]] bool contains(uintptr_t granule) const {
      const size_t leaf = table[(granule >> kLeafBits) & table_mask];
      return (leaves[leaf + granule / 64 % kWordsPerLeaf] >> (granule % 64) & 1) != 0;
    }
  };

  // Empties it. `address_space` is about how much the addresses to come, and the live objects
  // between them, take up. False if the meta-heap is exhausted and the filter was never used.
  [[nodiscard]] bool reset(size_t address_space, unsigned granule_bits);

  // Adds every granule that `extent` touches. May allocate.
  void add(Extent extent);

  bool empty() const { return bounds_.empty(); }

  // Passes on each address in the filter that a word points to. Takes no lock.
  void search(Words words, Callback<void(uintptr_t)> found) const;

  // For tests and benchmarks. The default is the widest that the processor has.
  void use(os::Vectors vectors) { vectors_ = vectors; }

 private:
  void add_to_leaf(uint32_t& leaf, size_t first, size_t end);

  Extent bounds_;
  unsigned granule_bits_ = 0;
  size_t table_mask_ = 0;
  Scratch<uint32_t> table_;
  Scratch<uint64_t> leaves_;
  size_t used_words_ = 0;
  os::Vectors vectors_ = os::widest_vectors();
};

}  // namespace cling::scan
