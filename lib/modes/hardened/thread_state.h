#pragma once

#include "heap/threads.h"
#include "modes/hardened/delay_queue.h"
#include "support/random.h"

namespace cling::hardened {

// What one thread's freed slots may keep while they wait. Many threads share one reserve.
size_t most_delayed_slot_bytes();
inline size_t most_delayed_range_bytes() { return 4 * most_delayed_slot_bytes(); }
// Big objects have no pages then, so this is a limit on addresses.
inline size_t most_delayed_big_bytes() { return 256 * kMiB; }

// What the mode adds to a thread's heap, and passes on with it to the next thread.
struct alignas(os::kCacheLineSize) ThreadState {
  static constexpr AttachmentKind kKind = AttachmentKind::kThreadState;

  // It has its key before it is attached, because a fork can copy it from then on.
  ThreadState() { random.seed(); }

  // The calling thread's. Null if the meta-heap is exhausted.
  [[gnu::always_inline]] static ThreadState* current() {
    auto* state = heap::this_thread.own->attachments.find<ThreadState>();
    return state != nullptr ? state : attach();
  }

  // In the child of a fork, so that it does not make the same choices as its parent and siblings.
  static void seed_all_again();

  // When memory has run out, a delay counts for less than the allocation. An absurd size, which
  // a program's user may be able to ask for at will, ends no delay.
  void give_way_to(size_t size);

  // How many forks lie between the first process and this one.
  uint32_t forks = 0;
  Random random;
  // Each kind has a queue of its own, so that frees of one cannot hurry another.
  DelayQueue<256, uint16_t, most_delayed_slot_bytes> slots;
  DelayQueue<16, size_t, most_delayed_range_bytes> ranges;
  DelayQueue<16, size_t, most_delayed_big_bytes> big_ranges;

 private:
  static ThreadState* attach();
};

}  // namespace cling::hardened
