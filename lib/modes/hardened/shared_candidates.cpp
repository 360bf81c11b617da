#include "modes/hardened/shared_candidates.h"

#include <atomic>
#include <span>

#include "heap/commons.h"
#include "heap/heap.h"
#include "modes/hardened/allowance.h"
#include "support/meta_heap.h"
#include "support/moved.h"

namespace cling::hardened {
namespace {

// One pool is looked at for each so many choices, on average.
constexpr uint16_t kChoicesPerLook = 64;

// A slot goes into or out of a place by exchange, so only one thread ever has it.
using Place = std::atomic<void*>;

// The attachment of a pool of the commons.
struct SharedCandidates {
  static constexpr AttachmentKind kKind = AttachmentKind::kCandidates;

  explicit SharedCandidates(size_t slot_size) : slot_size(static_cast<uint32_t>(slot_size)) {}

  // It has room for the most. Null until the first is allowed.
  std::atomic<Place*> places = nullptr;
  // Fixed once it is on the list of those that have places.
  SharedCandidates* older = nullptr;
  const uint32_t slot_size;
  Allowance allowance;
  // The places that are filled, unless threads have raced.
  Relaxed<uint8_t> count;
  // Since it was last looked at.
  Relaxed<bool> was_used;
};

struct List {
  std::atomic<SharedCandidates*> newest = nullptr;
  std::atomic<SharedCandidates*> hand = nullptr;
};
CLING_MOVED constinit Moved<List> list;

bool make_places(SharedCandidates& shared) {
  if (shared.places != nullptr) return true;
  auto* places = meta_heap::create_zeroed_array<Place>(Allowance::most(shared.slot_size));
  if (places == nullptr) return false;
  if (Place* none = nullptr; !shared.places.compare_exchange_strong(none, places)) return true;
  while (!list->newest.compare_exchange_weak(shared.older, &shared)) continue;
  return true;
}

void grow(SharedCandidates& shared, Callback<void*()> take) {
  for (size_t next = shared.count; next < shared.allowance.count() && make_places(shared); ++next) {
    void* slot = take();
    if (slot == nullptr) return;
    if (void* displaced = shared.places[next].exchange(slot)) heap::release(displaced);
    shared.count = static_cast<uint8_t>(next + 1);
  }
}

// Each candidate of a pool that has gone quiet may keep a page to itself.
void empty_next_if_unused() {
  SharedCandidates* shared = list->hand;
  if (shared == nullptr && (shared = list->newest) == nullptr) return;
  list->hand = shared->older;
  const bool was_used = shared->was_used;
  shared->was_used = false;
  if (was_used || shared->count == 0 || !Allowance::is_scarce()) return;
  shared->allowance.give_up(shared->slot_size);
  shared->count = 0;
  for (Place& place : std::span(shared->places.load(), Allowance::most(shared->slot_size)))
    if (void* slot = place.exchange(nullptr)) heap::release(slot);
}

}  // namespace

void* choose_shared(heap::BinKey key, size_t slot_size, void* fresh, Random& random,
                    Callback<void*()> take) {
  if (random.below(kChoicesPerLook) == 0) empty_next_if_unused();
  Attachments* pool = heap::commons::attachments_of(key);
  if (pool == nullptr) return fresh;
  auto* shared = pool->find<SharedCandidates>();
  if (shared == nullptr && (shared = pool->add<SharedCandidates>(0, slot_size)) == nullptr)
    return fresh;
  if (!shared->was_used) shared->was_used = true;
  shared->allowance.note_allocations(1, slot_size);
  grow(*shared, take);

  const uint8_t count = shared->count;
  Place* const places = shared->places;
  const size_t choice = random.below(count + 1);
  if (choice == count || places == nullptr) return fresh;
  void* chosen = places[choice].exchange(fresh);
  return chosen != nullptr ? chosen : take();
}

}  // namespace cling::hardened
