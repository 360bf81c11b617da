#include "heap/address_space.h"

#include <algorithm>

#include "heap/block_map.h"
#include "os/pages.h"
#include "os/processor.h"
#include "support/meta_heap.h"
#include "support/options.h"

namespace cling::heap {
namespace {

constexpr size_t kSmallestReservation = 8 * kMiB;
constexpr size_t kLargestReservation = 256 * kMiB;
constexpr size_t kOpeningStep = 2 * kMiB;
// Until there is this much dense memory, the unused end of a huge page would be much of it.
constexpr size_t kDenseEnoughForHugePages = 4 * kMiB;
constexpr size_t kSmallFetch = 128 * kKiB;
// Each costs two of the process's mappings.
constexpr size_t kMostHugeRanges = 1024;

constinit std::atomic<size_t> huge_ranges = 0;

}  // namespace

bool AddressSpace::has_room(const Stream& stream, size_t size, size_t alignment) {
  return stream.reservation != nullptr &&
         align_up(stream.next, alignment) + size <= stream.reservation->extent.end;
}

Extent AddressSpace::advance(Stream& stream, size_t size, size_t alignment) {
  Reservation& reservation = *stream.reservation;
  const Extent blocks = Extent::at(align_up(stream.next, alignment), size);
  if (blocks.end > reservation.open_end) {
    const uintptr_t end = std::min(align_up(blocks.end, kOpeningStep), reservation.extent.end);
    if (!os::open({reservation.open_end, end})) return {};
    reservation.open_end = end;
  }
  stream.next = blocks.end;
  stream.taken += size;
  return blocks;
}

Extent AddressSpace::look_ahead(Stream& stream, Extent blocks) {
  if (blocks.end <= stream.fetched_end) return {};
  const bool is_huge = options.huge_pages && stream.taken >= kDenseEnoughForHugePages;
  const uintptr_t end = align_up(blocks.end, is_huge ? os::kHugePageSize : kSmallFetch);
  const Extent ahead{stream.fetched_end, std::min(end, stream.reservation->open_end.load())};
  stream.fetched_end = ahead.end;
  return ahead;
}

size_t AddressSpace::unused(const Stream& stream) {
  const Reservation* reservation = stream.reservation;
  return reservation == nullptr ? 0 : reservation->extent.end - reservation->open_end;
}

void AddressSpace::trim_unused(Stream& stream) {
  if (stream.reservation == nullptr) return;
  Reservation& reservation = *stream.reservation;
  const uintptr_t end = reservation.open_end;
  os::shorten_reservation(reservation.extent, end);
  reserved_ -= reservation.extent.end - end;
  reservation.mapped.end -= reservation.extent.end - end;
  reservation.extent.end = end;
}

bool AddressSpace::make_spare_record() {
  if (spare_ != nullptr) return true;
  spare_ = meta_heap::create<Reservation>();
  if (spare_ == nullptr) return false;
  spare_->older = newest_;
  newest_ = spare_;
  return true;
}

// Uses up a spare record.
AddressSpace::Reservation* AddressSpace::add_record(Extent extent, uintptr_t open_end,
                                                    Extent mapped) {
  Reservation* reservation = std::exchange(spare_, spare_->next_spare);
  reservation->extent = extent;
  reservation->mapped = mapped;
  reservation->open_end = open_end;
  ++record_count_;
  return reservation;
}

// Moves the stream to a new reservation, with its first `size` bytes open.
bool AddressSpace::renew(Stream& stream, size_t reservation_size, size_t size, size_t alignment) {
  const Extent extent = make_spare_record() ? os::reserve(reservation_size + alignment) : Extent{};
  if (extent.empty()) return false;
  // Where huge pages are the default, they would double the memory of sparse pools.
  os::forbid_huge_pages(extent);
  const uintptr_t start = align_up(extent.begin, alignment);
  const uintptr_t open_end = std::min(align_up(start + size, kOpeningStep), extent.end);
  if (!os::open({start, open_end}) || !block_map.cover(extent)) {
    os::cancel_reservation(extent);
    return false;
  }

  trim_unused(stream);
  Reservation* reservation = add_record({start, extent.end}, open_end, os::with_guards(extent));
  reserved_ += reservation->mapped.size();
  stream = {reservation, start, start, stream.taken};
  return true;
}

AddressSpace::Grant AddressSpace::take(size_t size, size_t alignment, Density density) {
  const auto take_alone = [&]() -> Grant {
    Stream own;
    if (renew(own, size, size, alignment)) return {advance(own, size, alignment), {}};
    // Under an address limit, what the streams hold in reserve may make the difference.
    if (!os::could_map_after_unmapping(size, alignment, unused(sparse_) + unused(dense_)))
      return {};
    trim_unused(sparse_);
    trim_unused(dense_);
    return {renew(own, size, size, alignment) ? advance(own, size, alignment) : Extent{}, {}};
  };
  const bool is_dense = density == Density::kDense;
  Stream& stream = is_dense ? dense_ : sparse_;
  if (!has_room(stream, size, alignment)) {
    const size_t step = align_down(
        std::clamp(reserved_ / 8, kSmallestReservation, kLargestReservation), os::kHugePageSize);
    if (size + alignment > step / 2) return take_alone();
    if (!renew(stream, step, size, is_dense ? os::kHugePageSize : alignment)) {
      if (is_dense) return take(size, alignment, Density::kSparse);
      size_t attempt = step / 4;
      while (attempt >= size && !renew(stream, attempt, size, alignment)) attempt /= 4;
      if (attempt < size) return take_alone();
    }
  }
  const Extent blocks = advance(stream, size, alignment);
  return {blocks, is_dense ? look_ahead(stream, blocks) : Extent{}};
}

void AddressSpace::for_each_extent(Callback<void(Extent)> visit) const {
  for (const Reservation* it = newest_; it != nullptr; it = it->older)
    if (const uintptr_t end = it->open_end; end != 0) visit({it->extent.begin, end});
}

// Huge pages are forbidden again at once. The mapping then merges with its neighbours, and the
// kernel does not refill pages that are discarded later.
void fetch_pages(Extent extent) {
  const Extent huge = options.huge_pages ? extent.inner(os::kHugePageSize) : Extent{};
  os::allow_huge_pages(huge);
  os::populate(extent);
  os::forbid_huge_pages(huge);
}

void expect_filling(Extent object) {
  const Extent huge = object.inner(os::kHugePageSize);
  if (options.huge_pages && !huge.empty() && huge_ranges++ < kMostHugeRanges)
    os::allow_huge_pages(huge);
}

}  // namespace cling::heap
