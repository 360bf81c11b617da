// Small objects, each with virtual pages of its own onto physical pages that it shares.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <optional>

#include "guard/tracker.h"
#include "heap/census.h"
#include "heap/heap.h"
#include "modes/detect/blame.h"
#include "os/lock.h"
#include "scan/filter.h"
#include "scan/target.h"

namespace cling::detect {

// It lives in the meta-heap, where its addresses are no roots.
class Aliases {
 public:
  Aliases();

  // False if the kernel has no guard regions on shared memory, or a sandbox has refused one.
  bool is_usable() const { return is_usable_; }

  // Takes over the reference to `stack`, unless it gives null: the request has no shape, or a
  // budget is spent.
  void* allocate(const heap::Request& request, guard::StackId stack);
  // For an object that find() gave. Returns how much nearer that brings a scan, in bytes of address
  // space.
  size_t release(const guard::Tracked& object, guard::StackId stack);
  // True if the live object has that size now, in the same place.
  bool resize(const guard::Tracked& object, size_t size);

  // The object, live or not, whose alias holds `address`. Takes no lock.
  std::optional<guard::Tracked> find(uintptr_t address) const {
    const View* view = space_.find(address);
    if (view == nullptr || view->span == nullptr) return std::nullopt;
    const guard::Tracked object = view->describe(view->row_of(address));
    return object.life == Life::kUnused ? std::nullopt : std::optional(object);
  }
  // See guard::Tracker.
  void annotate(const guard::Tracked& object);
  void for_each_live(guard::Tracker::Visitor visit) const;

  // These report a write to the canary around a live object, or around any. The fault may be that
  // of another object.
  void check_canary(const guard::Tracked& object);
  void check_at_exit();
  // For writes that came as far as the edge of a row: the object whose overrun leads there.
  std::optional<guard::Tracked> find_overrun(uintptr_t last_address, bool is_upward);
  // Whether `address` is that of a view. Takes no lock.
  bool holds(uintptr_t address) const { return space_.find(address) != nullptr; }

  // For an access to a view: its alias, or nothing if it would write outside the object of that
  // alias. Takes no lock.
  Extent pages_to_open(const Access& access) const;

  // Takes no lock.
  size_t address_bytes() const { return space_.reserved_bytes(); }

  // A scan's steps; see scan::Target. The caller holds scan::lock().
  void condemn(scan::Filter& filter);
  void mark(uintptr_t address);
  void for_each_excluded(Callback<void(Extent)> visit) const;
  void for_each_used_part(Callback<void(Extent)> visit) const;
  scan::Target::Swept sweep(bool complete);
  // What the last scan cost here besides reading objects, in the scanner's unit.
  size_t scan_work() const { return scan_work_; }
  size_t scanned_views() const { return scanned_views_; }

  // Returns every empty page and view. True if there were pages.
  bool trim();
  void add_to(heap::Census& census);

  // For a fork, with the lock held. See Span.
  void make_copies();
  void drop_copies();
  // False in the child of a fork, however it was made, until adopt_copies().
  bool is_mapped() const { return is_mapped_ == nullptr || *is_mapped_; }
  void adopt_copies();

  // It comes after scan::lock(), and before the lock of the stored stacks.
  os::Lock& lock() { return lock_; }

 private:
  struct SizeClass {
    std::atomic<Span*> spans = nullptr;
    // The cursor, which moves through the rows of one view after another.
    View* view = nullptr;
    size_t row = 0;
  };

  bool begin_release(View& view, size_t row, guard::StackId stack);
  void report_damage(const View& view, size_t row);
  // These need the lock.
  std::optional<Blame> find_blame(const View& view, size_t row) const;
  bool find_row(size_t shape);
  View* next_view(size_t shape);
  bool tidy(bool thorough);

  // Spans are only ever added, so the walk itself needs no lock.
  template <class Visit>
  void for_each_span(Visit visit) const {
    for (const SizeClass& size_class : classes_)
      for (Span* span = size_class.spans; span != nullptr; span = span->next) visit(*span);
  }

  // In a page that a fork wipes.
  bool* is_mapped_ = nullptr;
  std::atomic<bool> is_usable_ = false;
  // False in a child whose copy of the spans shows what its parent did after the fork.
  bool has_true_canaries_ = true;
  os::Lock lock_;
  ViewSpace space_;
  std::array<SizeClass, kShapes.size()> classes_{};
  size_t live_objects_ = 0;
  size_t live_bytes_ = 0;
  // These three are guarded by scan::lock().
  size_t condemned_bytes_ = 0;
  size_t scan_work_ = 0;
  size_t scanned_views_ = 0;
};

}  // namespace cling::detect
