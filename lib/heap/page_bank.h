// For the modes that make a big object inaccessible when it is freed. If its site allocates and
// frees such objects in turn, the pages are wiped and moved to the next one, which is some ten
// times cheaper than faulting in new ones. Call these with no lock of the heap held.
#pragma once

#include <array>
#include <cstddef>

#include "heap/heap.h"

namespace cling::heap::page_bank {

inline constexpr size_t kSmallestObject = 256 * kKiB;
// Pages move in pieces, since one call can move only what lies in one mapping.
inline constexpr size_t kMostPieces = 4;

// Leaves a live range without pages and reading as zero, unless they are locked: then it gives
// false, and the bytes may be as they were. Its object had `size` bytes. This does the work of
// sample_range() too.
[[nodiscard]] bool deposit(Bucket& range, size_t size);

// Whether a live range was given pages. The bank can have only so many loans, and only a deposit
// ends one. With a size of zero, that keeps no pages.
bool has_loan(const Bucket& range);

// Pages for a new object, if the bank has any for its site. It comes before the range is taken,
// because a heap that grows empties the bank.
class Withdrawal {
 public:
  Withdrawal(Site site, size_t size);
  ~Withdrawal();
  Withdrawal(const Withdrawal&) = delete;
  Withdrawal& operator=(const Withdrawal&) = delete;

  // Puts them at the start of the range, which has no guard. False if there are none.
  bool place(const Bucket& range);

 private:
  std::array<Extent, kMostPieces> pieces_{};
};

// heap::allocate(), with such pages.
void* allocate(const Request& request);

// Gives all pages to the kernel. True if there were any.
bool empty();

}  // namespace cling::heap::page_bank
