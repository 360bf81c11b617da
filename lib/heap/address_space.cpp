#include "heap/address_space.h"

#include <algorithm>
#include <bit>

#include "heap/block_map.h"
#include "heap/huge_pages.h"
#include "os/pages.h"
#include "os/processor.h"
#include "support/meta_heap.h"
#include "support/options.h"
#include "support/relaxed.h"

namespace cling::heap {
namespace {

constexpr size_t kOpeningStep = 2 * kMiB;
// Until there is this much dense memory, the unused end of a huge page would be much of it.
constexpr size_t kDenseEnoughForHugePages = 4 * kMiB;
constexpr size_t kSmallFetch = 128 * kKiB;

constinit Relaxed<bool> is_locked = false;

// Even closed addresses count against RLIMIT_AS, and against the limit of mlockall, which is
// usually 8 MiB. So steps start small, and stay a small share of the heap.
size_t next_step(size_t reserved) {
  const size_t early = std::clamp(reserved / 2, 256 * kKiB, 4 * kMiB);
  return std::bit_floor(std::clamp(reserved / 16, early, 256 * kMiB));
}

// Opens the end of `reservation` from `begin` to `needed`, and somewhat beyond. Returns how far, or
// zero. Steps grow with the heap: one that meets a fetch of huge pages may stay a mapping apart.
uintptr_t open_more(Extent reservation, uintptr_t begin, uintptr_t needed) {
  is_locked = os::is_locked({begin, reservation.end});
  const size_t step =
      is_locked ? 64 * kKiB : std::max(kOpeningStep, std::bit_floor(reservation.size() / 16));
  const uintptr_t end = std::min(align_up(needed, step), reservation.end);
  return os::open({begin, end}) ? end : 0;
}

}  // namespace

AddressSpace::Grant AddressSpace::take(size_t size, size_t alignment, Density density) {
  if (size >= kSmallestMovable) alignment = std::max(alignment, os::kHugePageSize);
  if (!options.recover_addresses) {
    const Grant grant =
        bump(density == Density::kDense ? dense_ : sparse_, size, alignment, density);
    if (!grant.blocks.empty()) return grant;
  }
  const os::Hold hold(meta_heap::lock());
  const Grant grant = grow_and_take(size, alignment, density, hold);
  if (options.recover_addresses) block_map.claim(grant.blocks);
  return grant;
}

// Gives only what is open.
AddressSpace::Grant AddressSpace::bump(Reservation* reservation, size_t size, size_t alignment,
                                       Density density) {
  if (reservation == nullptr) return {};
  for (uintptr_t next = reservation->next;;) {
    const Extent blocks = Extent::at(align_up(next, alignment), size);
    if (blocks.end > reservation->open_end) return {};
    if (reservation->next.compare_exchange_weak(next, blocks.end))
      return {blocks, density == Density::kDense ? look_ahead(*reservation, blocks) : Extent{}};
  }
}

Extent AddressSpace::look_ahead(Reservation& reservation, Extent blocks) {
  for (uintptr_t begin = reservation.fetched_end; begin < blocks.end;) {
    const bool is_huge = options.huge_pages && !forgoes_huge_pages_ &&
                         fetched_ >= kDenseEnoughForHugePages &&
                         align_up(begin, os::kHugePageSize) < blocks.end;
    const uintptr_t end = std::min(align_up(blocks.end, is_huge ? os::kHugePageSize : kSmallFetch),
                                   reservation.open_end.load());
    if (!reservation.fetched_end.compare_exchange_weak(begin, end)) continue;
    fetched_ += end - begin;
    return {begin, end};
  }
  return {};
}

// It takes the addresses meanwhile. They are lost if another thread takes the next ones just then.
void AddressSpace::return_ahead() {
  const os::Hold hold(meta_heap::lock());
  Reservation* reservation = dense_;
  if (reservation == nullptr) return;
  Extent ahead{reservation->next, reservation->fetched_end};
  if (ahead.begin >= ahead.end ||
      !reservation->next.compare_exchange_strong(ahead.begin, ahead.end))
    return;
  return_pages(ahead);
  if (reservation->next.compare_exchange_strong(ahead.end, ahead.begin))
    reservation->fetched_end.compare_exchange_strong(ahead.end, ahead.begin);
}

// Other threads may take what this one opens, and then it goes round again.
AddressSpace::Grant AddressSpace::grow_and_take(size_t size, size_t alignment, Density density,
                                                const os::Hold& hold) {
  Stream& stream = density == Density::kDense ? dense_ : sparse_;
  for (;;) {
    Reservation* reservation = stream;
    if (const Grant grant = bump(reservation, size, alignment, density); !grant.blocks.empty())
      return grant;
    if (reservation != nullptr) {
      const uintptr_t needed = align_up(reservation->next, alignment) + size;
      if (needed <= reservation->extent.end) {
        const uintptr_t end = open_more(reservation->extent, reservation->open_end, needed);
        if (end == 0) return {};
        reservation->open_end = end;
        continue;
      }
    }

    const bool is_near_huge =
        density == Density::kDense && fetched_ >= kDenseEnoughForHugePages / 2;
    const size_t step = std::max(next_step(reserved_), is_near_huge ? 4 * os::kHugePageSize : 0);
    if (size + alignment > step / 2) return take_alone(size, alignment, hold);
    const bool holds_huge_pages = density == Density::kDense && step >= 2 * os::kHugePageSize;
    if (renew(stream, step, size, holds_huge_pages ? os::kHugePageSize : alignment, hold)) continue;
    if (density == Density::kDense) return grow_and_take(size, alignment, Density::kSparse, hold);
    size_t attempt = step / 4;
    while (attempt >= size && !renew(stream, attempt, size, alignment, hold)) attempt /= 4;
    if (attempt < size) return take_alone(size, alignment, hold);
  }
}

AddressSpace::Grant AddressSpace::take_alone(size_t size, size_t alignment, const os::Hold& hold) {
  Stream own = nullptr;
  // Under an address limit, what the streams hold in reserve may make the difference.
  if (!renew(own, size, size, alignment, hold) &&
      os::could_map_after_unmapping(size, alignment, unused(sparse_) + unused(dense_))) {
    trim_unused(sparse_);
    trim_unused(dense_);
    renew(own, size, size, alignment, hold);
  }
  return bump(own, size, alignment, Density::kSparse);
}

// Moves the stream to a new reservation, with its first `size` bytes open.
bool AddressSpace::renew(Stream& stream, size_t reservation_size, size_t size, size_t alignment,
                         const os::Hold& hold) {
  if (!make_spare_record(hold)) return false;
  const Extent extent = os::reserve(reservation_size, alignment);
  if (extent.empty()) return false;
  // Where huge pages are the default, they would double the memory of sparse pools.
  os::forbid_huge_pages(extent);
  const uintptr_t open_end = open_more(extent, extent.begin, extent.begin + size);
  if (open_end == 0 || !block_map.cover(extent, hold)) {
    os::cancel_reservation(extent);
    return false;
  }

  trim_unused(stream);
  stream = add_record(extent, open_end, os::with_guards(extent));
  reserved_ += os::with_guards(extent).size();
  return true;
}

size_t AddressSpace::unused(const Reservation* reservation) {
  return reservation == nullptr ? 0 : reservation->extent.end - reservation->open_end;
}

void AddressSpace::trim_unused(Reservation* reservation) {
  if (unused(reservation) == 0) return;
  const Extent rest{reservation->open_end + os::page_size(), reservation->mapped.end};
  // The page before the rest stays as a guard.
  if (!os::unmap(rest)) return;
  reserved_ -= rest.size();
  reservation->mapped.end = rest.begin;
  reservation->extent.end = reservation->open_end;
}

bool AddressSpace::make_spare_record(const os::Hold& hold) {
  if (spare_ != nullptr) return true;
  void* memory = meta_heap::allocate(sizeof(Reservation), alignof(Reservation), hold);
  if (memory == nullptr) return false;
  spare_ = new (memory) Reservation{};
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
  reservation->next = reservation->fetched_end = extent.begin;
  reservation->open_end = open_end;
  ++record_count_;
  return reservation;
}

void AddressSpace::for_each_extent(Callback<void(Extent)> visit) const {
  for (const Reservation* it = newest_; it != nullptr; it = it->older)
    if (const uintptr_t end = it->open_end; end != 0) visit({it->extent.begin, end});
}

bool are_new_pages_locked() { return is_locked; }

}  // namespace cling::heap
