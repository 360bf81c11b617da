// Quarantine's retired set, which also revokes the pages of buckets whose objects are all dead.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "guard/guard_pages.h"
#include "os/lock.h"
#include "scan/retired.h"

namespace cling::quarantine {

// Revoking a block and faulting it back costs far more than wiping it and scanning for it. So a
// dead bucket is revoked at once only while that stays a small share of the run time, or if it is
// large. The others read as zero until the next scan, which revokes each one that is still pointed
// to.
class DeadBuckets final : public scan::RetiredSet {
 public:
  constexpr DeadBuckets() : RetiredSet(scan::Leftovers::kWiped) {}

  // Wipes a live object and retires it, or reports a double free. Returns what it weighs towards
  // the next scan, which is less than its size if it keeps no pages.
  size_t retire(heap::Slot slot);
  // The same for a slot that reads as zero already, and for a range whose object had `size` bytes.
  size_t retire_wiped(heap::Slot slot);
  size_t retire_range(heap::Bucket& range, size_t size, bool must_revoke);

  // Takes no lock.
  static bool is_revoked(const heap::Bucket& bucket);

  // Revokes every dead bucket. The caller holds scan::lock(). True if one had pages.
  bool revoke_all();

  Swept sweep(bool complete);

  // It comes after scan::lock(), and before the locks of the heap.
  os::Lock& lock() { return lock_; }

 private:
  size_t retire_wiped(scan::RetiredSlots* slots, heap::Slot slot);
  void revoke_if_affordable(scan::RetiredSlots& slots);
  size_t sweep_bucket(scan::RetiredSlots& slots, bool complete);

  // These need the lock.
  bool can_afford(size_t bytes);
  bool revoke_if_dead(scan::RetiredSlots& slots);
  bool restore(scan::RetiredSlots& slots);

  static constexpr uint32_t kProtectionBudget = 8192;

  os::Lock lock_;
  guard::GuardPages guards_{kProtectionBudget, os::Sharing::kPrivate,
                            guard::GuardPages::First::kRegions};
  // Guarded by the lock. The time, in bytes of the allowance, up to which the allowance is spent.
  uint64_t spent_until_ = 0;
  // No scan can return the dead buckets, so there is no point in keeping their pages.
  bool are_scans_failing_ = false;
};

}  // namespace cling::quarantine
