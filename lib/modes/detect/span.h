// Shared physical pages, cut into rows of one shape. The program sees them only through views.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "modes/detect/view_space.h"

namespace cling::detect {

// A span lasts for good. Needs the lock of the aliases, or the other threads stopped.
class Span {
 public:
  // Null if memory is exhausted.
  static Span* create(Shape shape, size_t size);

  // The span's own mapping, which only the allocator uses.
  Extent pages() const { return pages_; }

  uintptr_t own_address(const View& view, uintptr_t address) const {
    return pages_.begin + (address - view.extent.begin);
  }
  size_t row_of(uintptr_t own_address) const {
    return (own_address - pages_.begin) >> shape_.row_shift;
  }
  Extent row(size_t index) const { return extent_of(rows_.subspan(index, 1)); }
  bool is_empty(size_t row) const { return rows_[row].count == 0; }
  // For any number.
  bool has_canary(size_t row) const { return row < rows_.size() && rows_[row].has_pages; }

  bool has_free_slot(size_t row) const { return rows_[row].count < shape_.slots; }
  // A row that is new gets its canary through `view`, whose alias is about to be used anyway.
  size_t take_slot(const View& view, size_t row);
  // The slot is all canary.
  void release_slot(size_t row, size_t slot);
  void wipe_and_release_slot(size_t row, size_t slot);

  // The next view to allocate from, which may be a new one. Each comes once between two sweeps.
  // Null if the span is too full for a view to be worth its page tables, or has enough of them.
  View* next_view(ViewSpace& space);

  bool has_views() const { return !views_.empty(); }
  template <class Visit>
  void for_each_view(Visit visit) const {
    for (View* view = views_.front(); view != nullptr;)
      visit(*std::exchange(view, views_.after(*view)));
  }
  // Visits the runs of rows that hold an object.
  void for_each_used_part(Callback<void(Extent)> visit) const;

  // Follows a sweep. Gives back the views and pages that are empty, except, unless it is
  // `thorough`, those that are likely to be needed again. True if there were pages.
  bool tidy(ViewSpace& space, bool thorough);

  // Copies the objects to new shared memory, for the child of a fork. False if there is none.
  bool make_copy();
  bool has_copy() const { return !copy_.empty(); }
  void drop_copy();
  // In that child: puts the copy in the place of the parent's pages, and maps the views again.
  [[nodiscard]] bool adopt_copy();

  // The next larger span of this shape.
  std::atomic<Span*> next = nullptr;

 private:
  struct Row {
    std::array<uint64_t, Shape::kMostSlots / 64> used;
    uint16_t count;
    bool has_pages;
  };

  Span(Shape shape, Extent pages, std::span<Row> rows)
      : shape_(shape), pages_(pages), rows_(rows), open_rows_(rows.size()) {}

  template <class Test, class Visit>
  void for_each_run(Test test, Visit visit) const;
  Extent extent_of(std::span<const Row> run) const;

  const Shape shape_;
  const Extent pages_;
  const std::span<Row> rows_;
  // How many have a free slot.
  size_t open_rows_;
  // Oldest first, so that objects gather in the old ones and the others can go.
  ViewList views_;
  size_t view_count_ = 0;
  // The first that has not had its turn since the last sweep.
  View* waiting_view_ = nullptr;
  Extent copy_;
};

}  // namespace cling::detect
