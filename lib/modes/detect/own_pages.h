// Objects that have whole private pages of the pool heap to themselves: the large ones, those that
// the fence budget chooses, and small ones for which there is no alias. A fence is a guard page at
// one end of a live object, inside its slot.
#pragma once

#include <atomic>
#include <cstddef>
#include <optional>

#include "guard/paged_object.h"
#include "guard/tracker.h"
#include "modes/detect/fence_budget.h"
#include "os/lock.h"
#include "scan/retired.h"

namespace cling::detect {

// The functions that it has in common with Aliases mean the same.
class OwnPages final : public scan::RetiredSet {
 public:
  // A page for each small object is dear, so at most this many are live.
  static size_t most_small_objects();
  // Where guard regions fail: for freed objects, and for fences. Each may cost two mappings.
  static constexpr uint32_t kProtectionBudget = 12'000;
  static constexpr uint32_t kFenceProtectionBudget = 4000;

  enum class Placing : uint8_t {
    // By the fence budget. It meets its fence, which may be made by mprotect.
    kChosen,
    // It meets its fence, if a guard region can be one.
    kTight,
    // The same, but it starts low in its pages, to grow there.
    kGrowing,
  };

  OwnPages() : RetiredSet(scan::Leftovers::kStale) {}

  FenceBudget& budget() { return budget_; }

  // Whether the size is small, and the budget for such objects is spent.
  bool refuses(size_t size) const;
  void* allocate(const heap::Request& request, guard::StackId stack, Placing placing);
  size_t release(const guard::Tracked& object, guard::StackId stack);
  bool resize(const guard::Tracked& object, size_t size);
  static std::optional<guard::Tracked> find(uintptr_t address);
  static void annotate(const guard::Tracked& object);
  void for_each_live(guard::Tracker::Visitor visit) const;
  static void check_canary(const guard::Tracked& object);
  void check_at_exit();
  static Extent pages_to_open(const Access& access);
  // Counts the objects of a bucket at the sizes that were asked for.
  static void correct(heap::Bucket& bucket, heap::Census& census);

  // For an object and a size that both take a range, which may grow in place. A copy gets a
  // reference to `stack`, and the object that was copied stays live.
  void* resize_or_copy(const guard::Tracked& object, size_t size, guard::StackId stack);

  // Whether a scan is due because guards by mprotect are running short.
  bool is_short_of_guards() const {
    return guards_.budget_spent() > guards_after_sweep_ + kProtectionBudget / 2;
  }
  // A scan would try in vain to read it.
  static bool is_fence(Extent pages);

  // Adds to a filter that was reset, unlike the base's.
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method)
  bool condemn(scan::Filter& filter);
  Swept sweep(bool complete);

  // It comes after scan::lock(), and before the locks of the stored stacks and of the heap.
  os::Lock& lock() { return lock_; }

 private:
  struct Record {
    guard::PagedObject object;
    // What stands on the page beside the object's, on the side that the option bounds names.
    guard::Guard fence;
    bool is_chosen;

    Extent fence_page() const;
  };
  // A bucket's attachment. Its tail has a record for each slot.
  struct alignas(Record) PageRecords {
    static constexpr AttachmentKind kKind = AttachmentKind::kPageRecords;

    PageRecords(heap::Bucket& bucket, const PageRecords* older) : bucket(bucket), older(older) {}

    heap::Bucket& bucket;
    const PageRecords* const older;
  };
  struct Plan;

  static Record* record_of(heap::Slot slot);
  static Record* record_at(uintptr_t address);
  template <class Visit>
  void for_each_record(Visit visit) const;
  Record* make_record(heap::Slot slot);
  void* track(uintptr_t base, const Plan& plan, guard::StackId stack, bool is_chosen);
  Extent put_fence(Record& record, uintptr_t base, const Plan& plan);
  bool lift_fence(Record& record);
  size_t sweep_bucket(scan::RetiredSlots& slots);

  os::Lock lock_;
  FenceBudget budget_;
  guard::GuardPages guards_{kProtectionBudget, os::Sharing::kPrivate,
                            guard::GuardPages::First::kRegions};
  guard::GuardPages fences_{kFenceProtectionBudget, os::Sharing::kPrivate,
                            guard::GuardPages::First::kRegions};
  // Written under the lock.
  std::atomic<const PageRecords*> newest_ = nullptr;
  std::atomic<size_t> small_objects_ = 0;
  std::atomic<uint32_t> guards_after_sweep_ = 0;
};

}  // namespace cling::detect
