#include "modes/detect/aliases.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "guard/guard_pages.h"
#include "guard/hold_if_threaded.h"
#include "guard/patterns.h"
#include "heap/growth.h"
#include "os/pages.h"
#include "os/shared_pages.h"

namespace cling::detect {
namespace {

// Of the addresses that the process may have, views take at most one part in this many.
constexpr size_t kShareOfLimit = 4;
// In the scanner's unit, bytes read.
constexpr size_t kWorkPerView = 4 * kKiB;
constexpr size_t kWorkPerLiveObject = 32;
// A scan reads the slots that are held too. At a lower weight, each would put off the next further.
constexpr size_t kWeightOfHeldByte = 32;

// Objects spread over a whole span at once, so a new one adds a modest share to its shape's total.
size_t size_of_next_span(size_t total) {
  const size_t scale = os::page_size() / kPageSize;
  return std::clamp(std::bit_floor(total < scale * kMiB ? total : total / 2), scale * kSmallestSpan,
                    kLargestSpan);
}

// Locked memory takes no guard region.
bool revoke(const View& view, Extent row) {
  if (os::install_guard_region(row)) [[likely]]
    return true;
  os::unlock(view.extent);
  return os::install_guard_region(row);
}

// The canary before and after an object that starts at `address`.
std::array<Extent, 2> canaries_of(Shape shape, uintptr_t address, size_t size) {
  return {{{address + size, address + shape.slot_size}, {address - shape.gap(), address}}};
}

}  // namespace

Aliases::Aliases() : space_(os::address_space_limit() / kShareOfLimit) {
  if (!guard::has_regions(os::Sharing::kShared)) return;
  is_mapped_ = static_cast<bool*>(os::map_page_wiped_on_fork());
  if (is_mapped_ != nullptr) is_usable_ = *is_mapped_ = true;
}

void* Aliases::allocate(const heap::Request& request, guard::StackId stack) {
  const std::optional<size_t> shape = shape_for(request.size, request.alignment);
  if (!shape || !is_usable_) return nullptr;
  char* object = nullptr;
  {
    const guard::HoldIfThreaded hold(lock_);
    if (!find_row(*shape)) return nullptr;
    View& view = *classes_[*shape].view;
    const size_t row = classes_[*shape].row++;
    view.table[row] =
        Alias{stack, 0, request.size, view.span.load()->take_slot(view, row), 0}.with(Life::kLive);
    view.is_recent = true;
    ++view.taken;
    ++live_objects_;
    live_bytes_ += request.size;
    object = pointer_to<char>(view.describe(row).address);
  }
  // The kernel answers a read fault by mapping the next aliases too, and a write fault with one.
  static_cast<void>(*static_cast<volatile char*>(object));
  return request.is_zeroed ? std::memset(object, 0, request.size) : object;
}

bool Aliases::find_row(size_t shape) {
  SizeClass& cursor = classes_[shape];
  for (;; cursor.row = 0) {
    for (const View* view = cursor.view; view != nullptr && cursor.row < view->aliases().size();
         ++cursor.row) {
      if (view->table[cursor.row].get().life() == Life::kUnused &&
          view->span.load()->has_free_slot(cursor.row))
        return true;
    }
    cursor.view = next_view(shape);
    if (cursor.view == nullptr) return false;
  }
}

View* Aliases::next_view(size_t shape) {
  size_t total = 0;
  std::atomic<Span*>* link = &classes_[shape].spans;
  while (Span* span = *link) {
    if (View* view = span->next_view(space_)) return view;
    // Only a budget keeps an empty span from getting a view, and it would keep a new one too.
    if (!span->has_views() && span->next == nullptr) return nullptr;
    total += span->pages().size();
    link = &span->next;
  }
  Span* span = *link =
      Span::create(kShapes[shape].widened_to(os::page_size()), size_of_next_span(total));
  return span == nullptr ? nullptr : span->next_view(space_);
}

bool Aliases::begin_release(View& view, size_t row, guard::StackId stack) {
  const guard::HoldIfThreaded hold(lock_);
  Alias alias = view.table[row];
  if (alias.life() != Life::kLive) return false;
  alias.release = stack;
  view.table[row] = alias.with(Life::kDying);
  ++view.freed;
  --live_objects_;
  live_bytes_ -= alias.size;
  return true;
}

size_t Aliases::release(const guard::Tracked& object, guard::StackId stack) {
  View& view = *space_.find(object.address);
  const size_t row = view.row_of(object.address);
  if (!begin_release(view, row, stack)) [[unlikely]] {
    object.report_double_free();
    guard::stored_stacks.drop(stack);
    return 0;
  }
  const Alias alias = view.table[row];

  // A scan reads whole rows, and must not find the pointers of dead objects there.
  std::memset(pointer_to(object.address), holds_slots() ? 0 : guard::kCanaryByte, object.size);
  if (!revoke(view, view.rows(row, row + 1))) [[unlikely]] {
    // The alias still reaches the slot, so neither is used again.
    is_usable_ = false;
    return 0;
  }
  const guard::HoldIfThreaded hold(lock_);
  view.table[row] = alias.with(Life::kDead);
  if (holds_slots()) return view.shape.row_size() + kWeightOfHeldByte * view.shape.slot_size;
  view.span.load()->release_slot(row, alias.slot);
  return view.shape.row_size();
}

bool Aliases::resize(const guard::Tracked& object, size_t size) {
  const View& view = *space_.find(object.address);
  const size_t row = view.row_of(object.address);
  if (!heap::stays_in_place(size, view.shape.largest_object())) return false;
  const os::Hold hold(lock_);
  if (size < object.size) guard::paint_canary({object.address + size, object.bytes().end});
  Alias alias = view.table[row];
  live_bytes_ += size - alias.size;
  alias.size = size;
  view.table[row] = alias;
  return true;
}

void Aliases::annotate(const guard::Tracked& object) {
  const View& view = *space_.find(object.address);
  Relaxed<Alias>& entry = view.table[view.row_of(object.address)];
  Alias alias = entry;
  alias.release = std::bit_cast<uint8_t>(object.origin) | (object.is_excused ? Alias::kExcused : 0);
  if (alias.life() == Life::kLive) entry = alias;
}

void Aliases::for_each_live(guard::Tracker::Visitor visit) const {
  for_each_span([&](const Span& span) {
    span.for_each_view([&](const View& view) {
      for (size_t row = 0; view.taken != 0 && row < view.aliases().size(); ++row) {
        if (view.table[row].get().life() != Life::kLive) continue;
        const guard::Tracked object = view.describe(row);
        visit(object, span.own_address(view, object.address));
      }
    });
  });
}

std::optional<Blame> Aliases::find_blame(const View& view, size_t row) const {
  const Span* span = view.span;
  if (!has_true_canaries_ || span == nullptr || view.table[row].get().life() != Life::kLive)
    return std::nullopt;
  const guard::Tracked object = view.describe(row);
  for (const Extent canary :
       canaries_of(view.shape, span->own_address(view, object.address), object.size)) {
    if (guard::is_canary_intact(canary)) continue;
    if (const auto damage = guard::first_damaged(canary)) return blame_and_mend(*span, *damage);
  }
  return std::nullopt;
}

void Aliases::report_damage(const View& view, size_t row) {
  for (;;) {
    lock_.lock();
    const std::optional<Blame> blame = find_blame(view, row);
    lock_.unlock();
    if (!blame) return;
    blame->culprit.report_damaged_canary(blame->address, blame->suspect);
  }
}

void Aliases::check_canary(const guard::Tracked& object) {
  const View& view = *space_.find(object.address);
  const auto [after, before] = canaries_of(view.shape, object.address, object.size);
  if (!guard::is_canary_intact(after) || !guard::is_canary_intact(before)) [[unlikely]]
    report_damage(view, view.row_of(object.address));
}

void Aliases::check_at_exit() {
  if (!is_mapped() || guard::is_stuck(lock_)) return;
  space_.for_each_view([&](const View& view) {
    for (size_t row = 0; view.span != nullptr && row < view.aliases().size(); ++row)
      if (view.table[row].get().life() == Life::kLive) report_damage(view, row);
  });
}

std::optional<guard::Tracked> Aliases::find_overrun(uintptr_t last_address, bool is_upward) {
  const View* view = space_.find(last_address);
  if (view == nullptr || !has_true_canaries_ || guard::is_stuck(lock_)) return std::nullopt;
  const os::Hold hold(lock_);
  const Span* span = view->span;
  if (span == nullptr) return std::nullopt;
  size_t row = view->row_of(last_address);
  // It may have crossed rows that have no canary.
  while (row < view->aliases().size() && !span->has_canary(row)) is_upward ? --row : ++row;
  if (!span->has_canary(row)) return std::nullopt;
  const Extent crossed = span->row(row);
  const auto damage = guard::first_damaged(
      Extent::at(is_upward ? crossed.end - Shape::kNarrowGap : crossed.begin, Shape::kNarrowGap));
  const std::optional<Blame> blame = damage ? blame_and_mend(*span, *damage) : std::nullopt;
  return blame ? std::optional(blame->culprit) : std::nullopt;
}

Extent Aliases::pages_to_open(const Access& access) const {
  const std::optional<guard::Tracked> object = find(access.address);
  if (access.is_write && !(object && object->bytes().contains(access.address))) return {};
  const View& view = *space_.find(access.address);
  const size_t row = view.row_of(access.address);
  return view.span == nullptr ? Extent() : view.rows(row, row + 1);
}

void Aliases::condemn(scan::Filter& filter) {
  const os::Hold hold(lock_);
  condemned_bytes_ = 0;
  for_each_span([&](const Span& span) {
    span.for_each_view([&](View& view) {
      view.condemn([&](Extent row) {
        filter.add(row);
        condemned_bytes_ += row.size();
      });
    });
  });
  scanned_views_ = space_.mapped_views();
  scan_work_ = scanned_views_ * kWorkPerView + live_objects_ * kWorkPerLiveObject;
}

void Aliases::mark(uintptr_t address) {
  const View* view = space_.find(address);
  if (view == nullptr || view->span == nullptr) return;
  Relaxed<Alias>& alias = view->table[view->row_of(address)];
  if (alias.get().life() == Life::kCondemned) alias = alias.get().with(Life::kDead);
}

void Aliases::for_each_excluded(Callback<void(Extent)> visit) const {
  space_.for_each_reservation(visit);
  for_each_span([&](const Span& span) { visit(span.pages()); });
}

void Aliases::for_each_used_part(Callback<void(Extent)> visit) const {
  for_each_span([&](const Span& span) { span.for_each_used_part(visit); });
}

scan::Target::Swept Aliases::sweep(bool complete) {
  const os::Hold hold(lock_);
  size_t reclaimed = 0;
  for_each_span([&](const Span& span) {
    span.for_each_view(
        [&](View& view) { reclaimed += view.sweep(complete) * view.shape.row_size(); });
  });
  tidy(false);
  return {reclaimed, condemned_bytes_ - reclaimed};
}

bool Aliases::tidy(bool thorough) {
  for (SizeClass& size_class : classes_) size_class.view = nullptr;
  bool had_pages = false;
  for_each_span([&](Span& span) { had_pages |= span.tidy(space_, thorough); });
  return had_pages;
}

bool Aliases::trim() {
  const os::Hold hold(lock_);
  return tidy(true);
}

void Aliases::add_to(heap::Census& census) {
  const os::Hold hold(lock_);
  census.live_objects += live_objects_;
  census.live_bytes += live_bytes_;
  census.address_bytes += space_.reserved_bytes();
}

void Aliases::make_copies() {
  for_each_span([](Span& span) { span.make_copy(); });
}

void Aliases::drop_copies() {
  for_each_span([](Span& span) { span.drop_copy(); });
}

void Aliases::adopt_copies() {
  for_each_span([this](Span& span) {
    has_true_canaries_ &= span.has_copy();
    if (span.adopt_copy()) return;
    report::fail(
        [](Text& out) { out << "detect has no memory to copy the heap for the child of a fork"; });
  });
  *is_mapped_ = true;
}

}  // namespace cling::detect
