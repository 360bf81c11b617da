// When the next batch is due, and how much it may do. All but is_closing_due() needs scan::lock().
#pragma once

#include <algorithm>
#include <cstddef>

#include "heap/retention.h"
#include "modes/refcount/cards.h"
#include "modes/refcount/freed_objects.h"
#include "support/relaxed.h"

namespace cling::refcount {

// A batch releases nothing until it has read every open card. If there are too many for one pause,
// slices come first, which only close cards.
class Schedule {
 public:
  // The program frees this much between two slices.
  static constexpr size_t kSliceSpacing = 64 * kKiB;
  static constexpr size_t kSmallestBatch = 256 * kKiB;

  // Pauses grow only while the program opens cards faster than slices close them, and then by as
  // much as it takes to catch up.
  size_t budget() const { return kBudget << doublings(); }
  bool needs_slice() const { return cards::backlog > kLargestBacklog << doublings(); }

  // A program that builds a heap may free nothing for long, so growth pays for slices too.
  bool is_closing_due() const {
    return cards::backlog > kLargestBacklog &&
           heap::retention::resident_bytes() / kGrowthPerSlice != growth_at_last_slice_;
  }
  void note_slice() { growth_at_last_slice_ = heap::retention::resident_bytes() / kGrowthPerSlice; }

  void note_shortfall(size_t freed_bytes) { overdue_bytes_ += freed_bytes; }

  // Gives what the program is to free before the next.
  // An object that dies before its first batch is never counted, so larger batches are faster.
  size_t after_batch(const FreedObjects::Batch& batch) {
    overdue_bytes_ = 0;
    const size_t heap = heap::retention::resident_bytes();
    // One batch that follows a long run of stores says little about the next.
    const size_t for_cards = std::min({batch.card_bytes / kCardBytesPerFreedByte, 2 * size_,
                                       std::max(heap, batch.card_bytes) / kLeastPerFreedByte});
    const size_t for_buckets = size_ * kMostBuckets / (batch.relieved_buckets + 1);
    const size_t wanted = std::min(std::max(for_cards, heap / kHeapPerFreedByte), for_buckets);
    size_ = std::clamp(wanted, kSmallestBatch, kLargestBatch);
    return std::max({size_, batch.thread_work / 2, batch.swept.pinned_bytes / kPinnedPerFreedByte});
  }

 private:
  static constexpr size_t kLargestBatch = 4 * kMiB;
  // Frees that are spread over a large heap cost a batch some cache misses for each bucket.
  static constexpr size_t kMostBuckets = 1024;
  static constexpr size_t kCardBytesPerFreedByte = 2;
  static constexpr size_t kHeapPerFreedByte = 64;
  static constexpr size_t kLeastPerFreedByte = 16;
  static constexpr size_t kPinnedPerFreedByte = 4;
  // Cards and pointers to count in one pause: a millisecond or so.
  static constexpr size_t kBudget = size_t{1} << 17;
  static constexpr size_t kLargestBacklog = size_t{1} << 15;
  static constexpr size_t kGrowthPerSlice = 512 * kKiB;
  // The budget doubles each time that this share of the heap has been freed behind a late batch.
  static constexpr size_t kHeapPerOverdueByte = 32;
  static constexpr size_t kMostDoublings = 24;

  size_t doublings() const {
    const size_t patience = std::max(kMiB, heap::retention::resident_bytes() / kHeapPerOverdueByte);
    return std::min(overdue_bytes_ / patience, kMostDoublings);
  }

  size_t size_ = kSmallestBatch;
  size_t overdue_bytes_ = 0;
  Relaxed<size_t> growth_at_last_slice_ = 0;
};

}  // namespace cling::refcount
