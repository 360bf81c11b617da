#include "modes/hardened/hardened.h"

#include <algorithm>
#include <utility>

#include "guard/faults.h"
#include "heap/contents.h"
#include "heap/reclaim.h"
#include "modes/hardened/gaps.h"
#include "modes/hardened/guard_faults.h"
#include "modes/hardened/objects.h"
#include "modes/hardened/ranges.h"
#include "modes/hardened/slots.h"
#include "modes/hardened/thread_state.h"
#include "os/sealed.h"

namespace cling::hardened {
namespace {

// `room` is at least the request's size.
void* try_allocate(const Request& request, size_t room) {
  if (slots::can_serve(request.size, request.alignment)) [[likely]]
    return slots::allocate(request, room);
  return ranges::allocate(request, room);
}

[[gnu::noinline]] void* allocate_under_pressure(const Request& request) {
  ThreadState* thread = ThreadState::current();
  if (thread == nullptr || !heap::could_reuse_serve(request.size, request.alignment))
    return nullptr;
  thread->give_way_to(std::max(request.size, request.alignment));
  heap::reclaim::trim();
  return try_allocate(request, request.size);
}

void* allocate_with_room(const Request& request, size_t room) {
  void* object = try_allocate(request, room);
  return object != nullptr ? object : allocate_under_pressure(request);
}

class HardenedMode final : public Mode {
 public:
  void* allocate(const Request& request) override {
    return allocate_with_room(request, request.size);
  }

  void release(void* object) override {
    heap::Bucket* bucket = heap::block_map.find(address_of(object));
    if (bucket == nullptr) [[unlikely]]
      report_bad_pointer(object, Operation::kFree);
    bucket->is_range() ? ranges::release(*bucket, object) : slots::release(*bucket, object);
  }

  report::Object inspect(const void* object, Operation operation) override {
    return object_in(live_slot(object, operation));
  }

  void* reallocate(void* object, size_t size) override {
    const heap::Slot slot = live_slot(object, Operation::kRealloc);
    heap::Bucket& bucket = *slot.bucket;
    if (bucket.is_range() ? ranges::resize(bucket, size) : slots::resize(bucket, object, size))
      return object;
    const report::Object old = object_in(slot);
    // The first byte of the canary counts as part of the object.
    const size_t room =
        size > heap::kLargestObject ? size : heap::room_for(size + 1, old.size + 1) - 1;
    void* moved = allocate_with_room({.site = old.site, .size = size}, room);
    if (moved == nullptr) return nullptr;
    heap::move_contents(moved, object, std::min(size, old.size));
    release(object);
    return moved;
  }

  std::optional<report::Object> find(uintptr_t address) override { return find_object(address); }

  heap::Census census(heap::Effort effort) override {
    return heap::take_census(effort, [](heap::Bucket& bucket, heap::Census& census) {
      const size_t held = census.live_bytes + census.free_bytes;
      count_live(bucket, census);
      census.free_bytes = held - std::min(held, census.live_bytes);
    });
  }

  void finish_fork(bool is_child) override {
    if (is_child) ThreadState::seed_all_again();
  }

 private:
  static heap::Slot live_slot(const void* object, Operation operation) {
    if (heap::Bucket* bucket = heap::block_map.find(address_of(object))) {
      const heap::Slot slot{bucket, bucket->index_of_start(address_of(object))};
      if (slot.index < bucket->slot_count && is_live(slot)) return slot;
    }
    report_bad_pointer(object, operation);
  }
};

CLING_SEALED constinit HardenedMode hardened_mode;

}  // namespace

Mode& start() {
  heap::Borrower::keep_all_bins();
  start_gaps();
  guard::watch_faults(report_if_guarded);
  return hardened_mode;
}

}  // namespace cling::hardened
