#include "modes/hardened/thread_state.h"

#include <algorithm>

#include "heap/retention.h"
#include "support/moved.h"

namespace cling::hardened {
namespace {

CLING_MOVED constinit Moved<std::atomic<ThreadState*>> newest;

}  // namespace

size_t most_delayed_slot_bytes() {
  const size_t reserve = kMiB + heap::retention::resident_bytes() / 64;
  return std::clamp(reserve / heap::threads::heap_count(), 24 * kKiB, 256 * kKiB);
}

ThreadState* ThreadState::attach() {
  heap::ThreadHeap* heap = heap::threads::own_heap();
  if (heap == nullptr) return nullptr;
  if (auto* inherited = heap->attachments.find<ThreadState>()) return inherited;
  auto* state = heap->attachments.add<ThreadState>(0);
  if (state == nullptr) return nullptr;
  state->random.seed();
  while (!newest->compare_exchange_weak(state->older_, state)) continue;
  return state;
}

void ThreadState::seed_all_again() {
  Random source;
  source.seed();
  for (ThreadState* state = *newest; state != nullptr; state = state->older_) {
    Random::Key key;
    for (uint32_t& word : key) word = source.next<uint32_t>();
    state->random = Random(key);
    ++state->forks;
  }
}

void ThreadState::give_way_to(size_t size) {
  slots.give_way_to(size);
  ranges.give_way_to(size);
  big_ranges.give_way_to(size);
}

}  // namespace cling::hardened
