#include "modes/hardened/thread_state.h"

#include <algorithm>

#include "heap/retention.h"

namespace cling::hardened {

size_t most_delayed_slot_bytes() {
  const size_t reserve = kMiB + heap::retention::resident_bytes() / 64;
  return std::clamp(reserve / heap::threads::heap_count(), 24 * kKiB, 256 * kKiB);
}

ThreadState* ThreadState::attach() {
  heap::ThreadHeap* heap = heap::threads::own_heap();
  if (heap == nullptr) return nullptr;
  if (auto* inherited = heap->attachments.find<ThreadState>()) return inherited;
  return heap->attachments.add<ThreadState>(0);
}

void ThreadState::seed_all_again() {
  Random source;
  source.seed();
  heap::threads::for_each_heap([&source](heap::ThreadHeap& heap) {
    auto* state = heap.attachments.find<ThreadState>();
    if (state == nullptr) return;
    Random::Key key;
    for (uint32_t& word : key) word = source.next<uint32_t>();
    state->random = Random(key);
    ++state->forks;
  });
}

void ThreadState::give_way_to(size_t size) {
  slots.give_way_to(size);
  ranges.give_way_to(size);
  big_ranges.give_way_to(size);
}

}  // namespace cling::hardened
