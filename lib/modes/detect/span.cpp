#include "modes/detect/span.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "guard/patterns.h"
#include "os/pages.h"
#include "os/shared_pages.h"

namespace cling::detect {

Span* Span::create(Shape shape, size_t size) {
  const Extent pages = os::map_shared(size);
  if (pages.empty()) return nullptr;
  const size_t count = (size >> shape.row_shift) - 1;
  Row* rows = meta_heap::create_zeroed_array<Row>(count);
  void* memory = rows == nullptr ? nullptr : meta_heap::allocate(sizeof(Span), alignof(Span));
  if (memory != nullptr) return new (memory) Span(shape, pages, {rows, count});
  os::unmap_shared(pages);
  return nullptr;
}

size_t Span::take_slot(const View& view, size_t row_index) {
  Row& row = rows_[row_index];
  // Successive objects lie in successive rows. At one offset they would share a set of the cache.
  size_t slot = row_index % shape_.slots;
  for (;;) {
    const auto taken = static_cast<size_t>(std::countr_one(row.used[slot / 64] >> slot % 64));
    if (taken == 0) break;
    slot = slot + taken < shape_.slots ? slot + taken : 0;
  }
  row.used[slot / 64] |= uint64_t{1} << slot % 64;
  if (!std::exchange(row.has_pages, true)) guard::paint_canary(view.rows(row_index, row_index + 1));
  if (++row.count == shape_.slots) --open_rows_;
  return slot;
}

void Span::release_slot(size_t row_index, size_t slot) {
  Row& row = rows_[row_index];
  row.used[slot / 64] &= ~(uint64_t{1} << slot % 64);
  if (row.count-- == shape_.slots) ++open_rows_;
}

void Span::wipe_and_release_slot(size_t row, size_t slot) {
  const size_t offset = row * shape_.row_size() + shape_.offset_of(slot);
  guard::paint_canary(Extent::at(pages_.begin + offset, shape_.slot_size));
  release_slot(row, slot);
}

View* Span::next_view(ViewSpace& space) {
  if (open_rows_ < rows_.size() / 2) return nullptr;
  if (waiting_view_ != nullptr) return std::exchange(waiting_view_, views_.after(*waiting_view_));
  // A mapping of a small span serves few objects, so a busy shape moves on to a larger one.
  if (view_count_ >= shape_.slots + std::clamp<size_t>(rows_.size(), 64, 1024)) return nullptr;
  View* view = space.map(pages_);
  if (view == nullptr) return nullptr;
  view->shape = shape_;
  view->install_guards();
  view->span = this;
  views_.push_back(*view);
  ++view_count_;
  return view;
}

template <class Test, class Visit>
void Span::for_each_run(Test test, Visit visit) const {
  for (auto end = rows_.begin(); end != rows_.end();) {
    const auto first = std::find_if(end, rows_.end(), test);
    end = std::find_if_not(first, rows_.end(), test);
    if (first != end) visit(std::span(first, end));
  }
}

Extent Span::extent_of(std::span<const Row> run) const {
  const auto first = static_cast<size_t>(run.data() - rows_.data());
  return Extent::at(pages_.begin + first * shape_.row_size(), run.size() * shape_.row_size());
}

void Span::for_each_used_part(Callback<void(Extent)> visit) const {
  for_each_run([](const Row& row) { return row.count != 0; },
               [&](std::span<Row> run) { visit(extent_of(run)); });
}

bool Span::tidy(ViewSpace& space, bool thorough) {
  bool is_recent = false;
  for_each_view([&](View& view) {
    const bool keeps = std::exchange(view.is_recent, false) && !thorough;
    is_recent |= keeps;
    if (keeps || view.taken != 0) return;
    views_.remove(view);
    --view_count_;
    space.unmap(view);
  });
  waiting_view_ = views_.front();
  if (is_recent) return false;

  bool had_pages = false;
  const auto discard = [&](std::span<Row> run) {
    // The kernel visits every view for each call.
    if (!thorough && run.size() < rows_.size() && extent_of(run).size() < kSmallestSpan) return;
    os::discard_shared(extent_of(run));
    for (Row& row : run) row.has_pages = false;
    had_pages = true;
  };
  for_each_run([](const Row& row) { return row.count == 0 && row.has_pages; }, discard);
  return had_pages;
}

bool Span::make_copy() {
  drop_copy();
  copy_ = os::map_shared(pages_.size());
  if (copy_.empty()) return false;
  for_each_used_part([&](Extent part) {
    const Extent target = Extent::at(copy_.begin + (part.begin - pages_.begin), part.size());
    os::populate(target);
    std::memcpy(pointer_to(target.begin), pointer_to(part.begin), part.size());
  });
  return true;
}

void Span::drop_copy() {
  if (!copy_.empty()) os::unmap_shared(std::exchange(copy_, {}));
}

bool Span::adopt_copy() {
  if (copy_.empty() && !make_copy()) return false;
  for (Row& row : rows_) row.has_pages = row.count != 0;
  bool is_whole = os::move_shared(std::exchange(copy_, {}), pages_.begin);
  for_each_view([&](const View& view) {
    is_whole = is_whole && os::map_view(pages_, view.extent.begin);
    view.install_guards();
  });
  return is_whole;
}

}  // namespace cling::detect
