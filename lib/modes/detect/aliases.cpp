#include "modes/detect/aliases.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "guard/guard_pages.h"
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
    const os::Hold hold(lock_);
    if (!find_row(*shape)) return nullptr;
    View& view = *classes_[*shape].view;
    const size_t row = classes_[*shape].row++;
    view.table[row] =
        Alias{stack, 0, request.size, view.span.load()->take_slot(row), 0}.with(Life::kLive);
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

size_t Aliases::release(const guard::Tracked& object, guard::StackId stack) {
  View& view = *space_.find(object.address);
  const size_t row = view.row_of(object.address);
  lock_.lock();
  Alias alias = view.table[row];
  if (alias.life() != Life::kLive) [[unlikely]] {
    lock_.unlock();
    object.report_double_free();
    guard::stored_stacks.drop(stack);
    return 0;
  }
  alias.release = stack;
  view.table[row] = alias.with(Life::kDying);
  ++view.freed;
  --live_objects_;
  live_bytes_ -= alias.size;
  lock_.unlock();

  // A scan reads whole rows, and must not find the pointers of dead objects there.
  std::memset(pointer_to(object.address), 0, view.shape.slot_size);
  if (!revoke(view, view.rows(row, row + 1))) [[unlikely]] {
    // The alias still reaches the slot, so neither is used again.
    is_usable_ = false;
    return 0;
  }
  const os::Hold hold(lock_);
  view.table[row] = alias.with(Life::kDead);
  if (holds_slots()) return view.shape.row_size() + kWeightOfHeldByte * view.shape.slot_size;
  view.span.load()->release_slot(row, alias.slot);
  return view.shape.row_size();
}

bool Aliases::resize(const guard::Tracked& object, size_t size) {
  const View& view = *space_.find(object.address);
  const size_t row = view.row_of(object.address);
  if (!heap::stays_in_place(size, view.shape.slot_size)) return false;
  const os::Hold hold(lock_);
  Alias alias = view.table[row];
  live_bytes_ += size - alias.size;
  alias.size = size;
  view.table[row] = alias;
  return true;
}

void Aliases::set_origin(const guard::Tracked& object, guard::Origin origin) {
  const View& view = *space_.find(object.address);
  Relaxed<Alias>& entry = view.table[view.row_of(object.address)];
  Alias alias = entry;
  alias.release = std::bit_cast<uint8_t>(origin);
  entry = alias;
}

void Aliases::for_each_live(guard::Tracker::Visitor visit) const {
  for_each_span([&](const Span& span) {
    span.for_each_view([&](const View& view) {
      for (size_t row = 0; view.taken != 0 && row < view.aliases().size(); ++row) {
        if (view.table[row].get().life() != Life::kLive) continue;
        const guard::Tracked object = view.describe(row);
        visit(object, span.pages().begin + (object.address - view.extent.begin));
      }
    });
  });
}

Extent Aliases::pages_to_open(const Access& access) const {
  const View& view = *space_.find(access.address);
  const size_t row = view.row_of(access.address);
  const Extent slot = Extent::at(view.describe(row).address, view.shape.slot_size);
  return access.is_write && !slot.contains(access.address) ? Extent() : view.rows(row, row + 1);
}

void Aliases::condemn(scan::Filter& filter) {
  const os::Hold hold(lock_);
  condemned_bytes_ = 0;
  for_each_span([&](const Span& span) {
    span.for_each_view([&](View& view) {
      view.condemn([&](const guard::Tracked& object, Extent row) {
        // A pointer just past the object may lie in the next row.
        filter.add({row.begin, std::max(row.end, object.address + object.size + 1)});
        condemned_bytes_ += row.size();
      });
    });
  });
  scan_work_ = space_.mapped_views() * kWorkPerView + live_objects_ * kWorkPerLiveObject;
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
  for_each_span([](Span& span) {
    if (span.adopt_copy()) return;
    report::fail(
        [](Text& out) { out << "detect has no memory to copy the heap for the child of a fork"; });
  });
  *is_mapped_ = true;
}

}  // namespace cling::detect
