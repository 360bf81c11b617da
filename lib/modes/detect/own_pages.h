// Objects that have whole private pages of the pool heap to themselves: the large ones, and small
// ones for which there is no alias.
#pragma once

#include <atomic>
#include <cstddef>
#include <optional>

#include "guard/guard_pages.h"
#include "guard/tracker.h"
#include "os/lock.h"
#include "scan/retired.h"

namespace cling::detect {

// The functions that it has in common with Aliases mean the same.
class OwnPages final : public scan::RetiredSet {
 public:
  // A page for each small object is dear, so at most this many are live.
  static size_t most_small_objects();
  // Where guard regions fail. Each may cost two mappings.
  static constexpr uint32_t kProtectionBudget = 12'000;

  constexpr OwnPages() : RetiredSet(scan::Leftovers::kStale) {}

  // Whether the size is small, and the budget for such objects is spent.
  bool refuses(size_t size) const;
  void* allocate(const heap::Request& request, guard::StackId stack);
  size_t release(const guard::Tracked& object, guard::StackId stack);
  static bool resize(const guard::Tracked& object, size_t size);
  static std::optional<guard::Tracked> find(uintptr_t address);
  static void set_origin(const guard::Tracked& object, guard::Origin origin);
  void for_each_live(guard::Tracker::Visitor visit) const;
  static Extent pages_to_open(const guard::Tracked& object);
  // Counts the objects of a bucket at the sizes that were asked for.
  static void correct(heap::Bucket& bucket, heap::Census& census);

  // For an object and a size that both take a range, which may grow in place. It takes over the
  // reference to `stack`. An object that was copied stays live.
  void* resize_or_copy(const guard::Tracked& object, size_t size, guard::StackId stack);

  // Whether a scan is due because guards by mprotect are running short.
  bool is_short_of_guards() const {
    return guards_.budget_spent() > guards_after_sweep_ + kProtectionBudget / 2;
  }

  // Adds to a filter that was reset, unlike the base's.
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method)
  bool condemn(scan::Filter& filter);
  Swept sweep(bool complete);

  // It comes after scan::lock(), and before the locks of the stored stacks and of the heap.
  os::Lock& lock() { return lock_; }

 private:
  // Whoever holds the object writes it, and once that is dead, the holder of the lock.
  struct Record {
    size_t size;
    guard::StackId allocation;
    guard::StackId release;
    std::atomic<guard::Life> life;
    guard::Guard guard;
    guard::Origin origin;
    // Whether a use after free may have been let through. The faulting thread sets it.
    std::atomic<bool> is_opened;
  };
  // A bucket's attachment. Its tail has a record for each slot.
  struct alignas(Record) PageRecords {
    static constexpr AttachmentKind kKind = AttachmentKind::kPageRecords;

    PageRecords(heap::Bucket& bucket, const PageRecords* older) : bucket(bucket), older(older) {}

    heap::Bucket& bucket;
    const PageRecords* const older;
  };

  static Record* record_of(heap::Slot slot);
  bool track(void* object, size_t size, guard::StackId stack);
  size_t sweep_bucket(scan::RetiredSlots& slots);

  os::Lock lock_;
  guard::GuardPages guards_{kProtectionBudget};
  // Written under the lock.
  std::atomic<const PageRecords*> newest_ = nullptr;
  std::atomic<size_t> small_objects_ = 0;
  std::atomic<uint32_t> guards_after_sweep_ = 0;
};

}  // namespace cling::detect
