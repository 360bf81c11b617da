#include "modes/hardened/hardened.h"

#include <algorithm>
#include <optional>

#include "guard/faults.h"
#include "heap/contents.h"
#include "heap/reclaim.h"
#include "modes/hardened/guard_faults.h"
#include "modes/hardened/objects.h"
#include "modes/hardened/ranges.h"
#include "modes/hardened/rooms.h"
#include "modes/hardened/slots.h"
#include "os/sealed.h"

namespace cling::hardened {
namespace {

// Allocation and release are its own. What lies beneath is the bare pool heap or the quarantine,
// which has the scans and the locks.
class HardenedMode final : public Layer {
 public:
  using Layer::Layer;

  void* allocate(const Request& request) override {
    return allocate_with_room(request, request.size, 0);
  }

  void release(void* object) override {
    heap::Bucket* bucket = heap::block_map.find(address_of(object));
    if (bucket == nullptr) [[unlikely]]
      report_bad_pointer(object, Operation::kFree);
    hardened::release(object, *bucket, ThreadState::current());
  }

  report::Object inspect(const void* object, Operation operation) override {
    return object_in(live_slot(object, operation));
  }

  void* reallocate(void* object, size_t size) override {
    const heap::Slot slot = live_slot(object, Operation::kRealloc);
    const report::Object old = object_in(slot);
    heap::Bucket& bucket = *slot.bucket;
    if (stays_in_place(bucket, size, old.size) && resize(bucket, object, size)) return object;
    // The canary counts as part of the object.
    const size_t room =
        size > heap::kLargestObject
            ? size
            : heap::room_for(size + Canary::kSize, old.size + Canary::kSize) - Canary::kSize;
    const size_t kept = std::min(size, old.size);
    ThreadState* thread = ThreadState::current();
    void* moved =
        thread != nullptr && slots::can_serve(room, 1)
            ? slots::allocate_from(*thread, slots::find_bin(old.site, false, room), size, false)
            : nullptr;
    if (moved == nullptr) moved = allocate_with_room({.site = old.site, .size = size}, room, kept);
    // A sized free must find the new size, and no alignment, so an object that cannot move
    // shrinks where it is.
    if (moved == nullptr)
      return size <= old.size && resize(bucket, object, size) ? object : nullptr;
    heap::move_contents(moved, object, kept);
    hardened::release(object, bucket, thread);
    return moved;
  }

  std::optional<report::Object> find(uintptr_t address) override { return find_object(address); }

  void* state_for_fast_paths() override { return ThreadState::current(); }

  heap::Census census(heap::Effort effort) override {
    return heap::take_census(effort, [](heap::Bucket& bucket, heap::Census& census) {
      const size_t held = census.live_bytes + census.free_bytes;
      count_live(bucket, census);
      census.free_bytes = held - std::min(held, census.live_bytes);
    });
  }

  void finish_fork(bool is_child) override {
    if (is_child) ThreadState::seed_all_again();
    inner().finish_fork(is_child);
  }

 private:
  // `room` is at least the request's size.
  static void* try_allocate(ThreadState& thread, const Request& request, size_t room,
                            size_t copied) {
    if (slots::can_serve(request.size, request.alignment)) [[likely]]
      return slots::allocate(thread, request, room);
    return ranges::allocate(thread, request, room, copied);
  }

  void* allocate_with_room(const Request& request, size_t room, size_t copied) {
    ThreadState* thread = ThreadState::current();
    if (thread == nullptr) [[unlikely]]
      return nullptr;
    if (void* object = try_allocate(*thread, request, room, copied)) [[likely]]
      return object;
    if (!heap::could_reuse_serve(request.size, request.alignment)) return nullptr;
    thread->give_way_to(std::max(request.size, request.alignment));
    trim();
    void* object = try_allocate(*thread, request, room, copied);
    return object != nullptr ? object : try_allocate(*thread, request, request.size, copied);
  }

  static bool stays_in_place(const heap::Bucket& bucket, size_t size, size_t old_size) {
    if (bucket.is_range()) {
      const size_t capacity = bucket.extent().size();
      // A small object must not be left far from a guard.
      return (capacity <= kLargestRoom || !slots::can_serve(size, 1)) &&
             heap::stays_in_place(size, old_size, capacity);
    }
    const size_t usable = bucket.slot_size() - Canary::kSize;
    return bucket.key.size_class() != kEmptyClass && heap::stays_in_place(size, usable);
  }

  static bool resize(heap::Bucket& bucket, void* object, size_t size) {
    if (bucket.is_range()) return ranges::resize(bucket, size);
    slots::resize(bucket, object, size);
    return true;
  }

  static heap::Slot live_slot(const void* object, Operation operation) {
    if (heap::Bucket* bucket = heap::block_map.find(address_of(object))) {
      const heap::Slot slot{bucket, bucket->index_of_start(address_of(object))};
      if (slot.index < bucket->slot_count && is_live(slot)) return slot;
    }
    report_bad_pointer(object, operation);
  }
};

class BareHeap final : public Mode {};

CLING_SEALED constinit BareHeap bare_heap;
CLING_SEALED constinit std::optional<HardenedMode> hardened_mode;

}  // namespace

Mode& start(Mode* quarantine) {
  heap::ThreadHeap::set_bin_watcher(Candidates::give_up);
  start_rooms();
  guard::watch_faults(report_if_guarded);
  return hardened_mode.emplace(quarantine != nullptr ? *quarantine : bare_heap);
}

}  // namespace cling::hardened
