// The random choice of an address. Each bin keeps a few free slots out of the pool heap, and an
// allocation takes any one of them, each as likely as the next, and puts a new one in its place.
// So the choice is as wide for the last free slot of a bucket as for the first.
#pragma once

#include <atomic>
#include <span>
#include <utility>

#include "heap/bin.h"
#include "support/random.h"

namespace cling::hardened {

// A power of two. There are fewer of the larger slots, because each may keep pages.
constexpr size_t candidate_count(size_t slot_size) {
  return slot_size <= 128 ? 16 : slot_size <= 512 ? 8 : 4;
}

// A bin's attachment. Its tail has a place for each candidate.
struct alignas(void*) Candidates {
  static constexpr AttachmentKind kKind = AttachmentKind::kCandidates;

  void** places() const { return tail_of<void*>(*this); }
};

// The fence keeps a fork from finding a slot both in its new place and free in the pool heap.
template <class Take>
[[gnu::always_inline]] inline void* take_candidate(Take take) {
  void* slot = take();
  std::atomic_signal_fence(std::memory_order_seq_cst);
  return slot;
}

// Places are empty in a new bin, and after memory ran out.
template <class Take>
[[gnu::noinline]] void* refill_and_choose(heap::Bin& bin, size_t count, size_t choice, Take take) {
  Candidates* candidates = bin.attachments.find<Candidates>();
  if (candidates == nullptr) candidates = bin.attachments.add<Candidates>(count * sizeof(void*));
  if (candidates == nullptr) return nullptr;
  const std::span places(candidates->places(), count);
  for (void*& place : places)
    if (place == nullptr && (place = take_candidate(take)) == nullptr) break;
  for (size_t step = 0; step < count; ++step)
    if (void*& place = places[(choice + step) % count])
      return std::exchange(place, take_candidate(take));
  return nullptr;
}

// For the bin's owner. `take` gives a slot from the pool heap; like this, null if there is none.
template <class Take>
[[gnu::always_inline]] inline void* choose(heap::Bin& bin, size_t count, Random& random,
                                           Take take) {
  const size_t choice = random.next<uint8_t>() & (count - 1);
  const Candidates* candidates = bin.attachments.find<Candidates>();
  if (candidates == nullptr || candidates->places()[choice] == nullptr) [[unlikely]]
    return refill_and_choose(bin, count, choice, take);
  return std::exchange(candidates->places()[choice], take_candidate(take));
}

}  // namespace cling::hardened
