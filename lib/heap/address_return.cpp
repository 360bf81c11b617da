// The part of AddressSpace that gives addresses back to the kernel, for recover_addresses.

#include <algorithm>

#include "heap/address_space.h"
#include "heap/block_map.h"
#include "os/pages.h"
#include "support/meta_heap.h"

namespace cling::heap {
namespace {

// Each hole makes one more mapping, of the 65,530 that a process may have.
constexpr size_t kMostRecords = 16384;

bool has_owner(Extent blocks) {
  for (uintptr_t block = blocks.begin; block < blocks.end; block += kBlockSize)
    if (!block_map.is_clear(block)) return true;
  return false;
}

// By whole pages, since only those can be unmapped.
uintptr_t skip_blocks(Extent blocks, bool are_owned) {
  const size_t step = page_block_size();
  while (!blocks.empty() && has_owner(Extent::at(blocks.begin, step)) == are_owned)
    blocks.begin += step;
  return std::min(blocks.begin, blocks.end);
}

}  // namespace

void AddressSpace::unmap_unowned() {
  const os::Hold hold(meta_heap::lock());
  for (Reservation* it = newest_; it != nullptr; it = it->older)
    if (!it->mapped.empty()) unmap_unowned(*it, hold);
}

void AddressSpace::unmap_unowned(Reservation& reservation, const os::Hold& hold) {
  const bool is_in_use = sparse_ == &reservation || dense_ == &reservation;
  const uintptr_t end =
      is_in_use ? align_down(reservation.next, os::page_size()) : reservation.extent.end;
  uintptr_t at = reservation.extent.begin;
  do {
    const uintptr_t begin = skip_blocks({at, end}, true);
    at = skip_blocks({begin, end}, false);
    const bool is_tail = at == end && !is_in_use;
    if (begin != at || (is_tail && reservation.extent.empty()))
      cut(reservation, {begin, at}, is_tail, hold);
  } while (at != end);
}

// The record keeps what lies above the hole, because a stream may go on there.
void AddressSpace::cut(Reservation& reservation, Extent hole, bool is_tail, const os::Hold& hold) {
  const Extent below{reservation.extent.begin, hole.begin};
  const bool splits = !below.empty() && !is_tail;
  if (splits && (record_count_ >= kMostRecords || !make_spare_record(hold))) return;
  if (below.empty()) hole.begin = reservation.mapped.begin;
  if (is_tail) hole.end = reservation.mapped.end;
  if (!os::unmap(hole)) return;
  reserved_ -= hole.size();

  if (splits) add_record(below, below.end, {reservation.mapped.begin, below.end});
  if (!is_tail) {
    reservation.extent.begin = reservation.mapped.begin = hole.end;
  } else if (!below.empty()) {
    reservation.open_end = reservation.extent.end = reservation.mapped.end = below.end;
  } else {
    reservation.open_end = 0;
    reservation.mapped = {};
    reservation.next_spare = std::exchange(spare_, &reservation);
    --record_count_;
  }
}

}  // namespace cling::heap
