// The pages of sampled objects, within fixed budgets. As in the pool heap, an address serves one
// site for good, and each object there starts where the last one did. A guard page lies on each
// side of a slot.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "guard/paged_object.h"
#include "guard/tracker.h"
#include "heap/heap.h"
#include "os/lock.h"
#include "scan/target.h"
#include "support/list.h"
#include "support/relaxed.h"
#include "support/sparse_array.h"

namespace cling::sample {

// It lives in the meta-heap, where its addresses are no roots.
class Slots {
 public:
  // The budgets, in pages: of addresses, of memory, of memory for one site, and for one object.
  static constexpr size_t kAddressPages = 16'384;
  static constexpr size_t kLivePages = 1024;
  static constexpr size_t kLivePagesPerSite = 64;
  static constexpr size_t kLargestSlotPages = 16;

  // With `needs_scan`, a slot is used again only after a scan has found no pointer to it.
  Slots(Extent area, bool needs_scan);

  bool holds(uintptr_t address) const { return area_.contains(address); }
  // The object, live or not, whose pages or nearer half of a guard hold `address`. Takes no lock.
  std::optional<guard::Tracked> find(uintptr_t address) const;

  // See guard::Tracker.
  void annotate(const guard::Tracked& object) { slot_at(object.address)->object.annotate(object); }
  void for_each_live(guard::Tracker::Visitor visit) const;
  Extent area() const { return area_; }

  // As guard::FaultClient, for an address that it holds. Takes no lock.
  bool handle_fault(const Access& access) const;

  // See guard::PagedObject.
  void check_canary(const guard::Tracked& object, size_t skipped);

  // Null if a budget is spent. These two may take the site lock.
  void* allocate(const heap::Request& request, bool meets_upper_guard);
  // For an object that was found live.
  void release(const guard::Tracked& object);

  bool is_scan_due() const { return needs_scan_ && pages_since_scan_ >= kAddressPages / 8; }
  // A scan's steps; see scan::Target.
  bool condemn(scan::Filter& filter);
  void mark(uintptr_t address);
  scan::Target::Swept sweep(bool complete);

  size_t live_objects() const { return live_objects_; }
  size_t live_bytes() const { return live_bytes_; }

  // It comes after the locks of the mode inside, and before that of the stored stacks.
  os::Lock& lock() { return lock_; }

 private:
  // Written under the lock. A reader needs none, if it holds a pointer to the object.
  struct Slot {
    guard::PagedObject object;
    Site site;
    bool is_among_regions;
    bool is_reusable;
    // The count of all frees at its own.
    uint64_t freed_at;
    Links<Slot> links;
  };
  // What the sites whose numbers are equal modulo the count of groups have.
  struct Group {
    // Oldest first.
    List<Slot, &Slot::links> freed;
    Relaxed<size_t> live_pages;
  };

  Group& group_of(Site site) { return groups_[site.id() % groups_.size()]; }
  Slot* slot_at(uintptr_t address) const;
  // These need the lock.
  Slot* take(const heap::Request& request, bool meets_upper_guard);
  Slot* carve(Site site, size_t size, size_t offset);
  bool open_unused(Extent pages);
  template <class Visit>
  void for_each_slot(Visit visit) const;

  const Extent area_;
  Extent unused_;
  // The unused addresses below this are under that guard, and the others closed.
  uintptr_t ahead_end_;
  guard::Guard ahead_ = guard::Guard::kNone;
  const bool needs_scan_;
  os::Lock lock_;
  // Adjacent guards make one mapping, so there are about two for each live object at most.
  guard::GuardPages guards_{kAddressPages};
  uint64_t frees_ = 0;
  Relaxed<size_t> live_pages_, live_objects_, live_bytes_, pages_since_scan_;
  std::array<Group, 1024> groups_{};
  // By page. A guard page has the slot below it.
  SparseArray<std::atomic<Slot*>, kAddressPages> slots_;
};

}  // namespace cling::sample
