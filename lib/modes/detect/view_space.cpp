#include "modes/detect/view_space.h"

#include <algorithm>

#include "os/pages.h"
#include "os/shared_pages.h"

namespace cling::detect {
namespace {

// Of the 65,530 mappings that a process may have by default. Guards by mprotect may take as many.
constexpr size_t kMostViews = 32'000;
constexpr size_t kSmallestReservation = 16 * kMiB;

}  // namespace

View* ViewSpace::map(Extent pages) {
  if (mapped_ == kMostViews) return nullptr;
  ViewList& unmapped = unmapped_of_size(pages.size());
  if (unmapped.empty()) {
    View* created = create(pages.size());
    if (created == nullptr) return nullptr;
    unmapped.push_back(*created);
  }
  View& view = *unmapped.front();
  if (!os::map_view(pages, view.extent.begin)) return nullptr;
  unmapped.remove(view);
  ++mapped_;
  return &view;
}

void ViewSpace::unmap(View& view) {
  view.span = nullptr;
  if (!os::unmap_view(view.extent)) return;
  --mapped_;
  os::discard(Extent::at(address_of(view.table), view.extent.size() / kPageSize * sizeof(Alias)));
  unmapped_of_size(view.extent.size()).push_front(view);
}

View* ViewSpace::create(size_t size) {
  if (unused_.size() < size && !reserve(size)) return nullptr;
  const Extent extent = Extent::at(unused_.begin, size);
  for (uintptr_t at = extent.begin; at < extent.end; at += kSmallestSpan)
    if (views_.make(at / kSmallestSpan) == nullptr) return nullptr;
  auto* table = meta_heap::create_zeroed_array<Relaxed<Alias>>(size / kPageSize);
  View* view = table == nullptr ? nullptr : meta_heap::create<View>(extent, table);
  if (view == nullptr) return nullptr;
  for (uintptr_t at = extent.begin; at < extent.end; at += kSmallestSpan)
    views_[at / kSmallestSpan] = view;
  unused_.begin = extent.end;
  return view;
}

bool ViewSpace::reserve(size_t least) {
  const size_t size =
      std::min(std::max({least, reserved_ / 4, kSmallestReservation}) + kSmallestSpan,
               address_budget_ - reserved_);
  const Extent extent =
      size < least + kSmallestSpan ? Extent() : os::reserve(align_down(size, kPageSize));
  if (extent.empty()) return false;
  const auto* reservation = meta_heap::create<Reservation>(Reservation{extent, newest_});
  if (reservation == nullptr) {
    os::cancel_reservation(extent);
    return false;
  }
  newest_ = reservation;
  reserved_ += extent.size();
  unused_ = extent.inner(kSmallestSpan);
  return true;
}

void ViewSpace::for_each_reservation(Callback<void(Extent)> visit) const {
  for (const Reservation* at = newest_; at != nullptr; at = at->older) visit(at->extent);
}

// Views fill a reservation from its start.
void ViewSpace::for_each_view(Callback<void(const View&)> visit) const {
  for_each_reservation([&](Extent reservation) {
    for (const View* view = find(align_up(reservation.begin, kSmallestSpan));
         view != nullptr && reservation.contains(view->extent.begin); view = find(view->extent.end))
      visit(*view);
  });
}

}  // namespace cling::detect
