#include "modes/hardened/allowance.h"

#include <algorithm>

#include "heap/retention.h"

namespace cling::hardened {
namespace {

// An object of 512 bytes has at most this, with its canary.
constexpr size_t kLargestWidelyChosen = 576;
// Beyond its first page, a candidate has none until it has been used.
constexpr size_t kMostCharged = 4 * kKiB;

// What all allowances together may keep.
constinit std::atomic<size_t> allowed_bytes = 0;

// The allocations in one period that earn a candidate.
size_t price() {
  constexpr size_t kHighest = 1024;
  const size_t unit = 256 * kKiB + heap::retention::resident_bytes() / 1024;
  const size_t units = std::min(allowed_bytes / unit, kHighest);
  return std::clamp<size_t>(8 * units * units * units, 1, kHighest);
}

// What a site starts with while candidates are cheapest.
size_t free_allowance(size_t slot_size) {
  return slot_size <= 128 ? 15 : slot_size <= kLargestWidelyChosen ? 7 : 3;
}

}  // namespace

// One of 48 is over 5 bits. More would cost time: the wider the choice, the less a processor can
// fetch ahead when the program reads its objects in the order of their making.
size_t Allowance::most(size_t slot_size) { return slot_size <= kLargestWidelyChosen ? 47 : 3; }

void Allowance::note_allocations(size_t allocations, size_t slot_size) {
  uint8_t before = count_;
  if (before == most(slot_size)) return;
  const auto period = static_cast<uint8_t>(heap::retention::period());
  const size_t credit = (period == period_ ? credit_.get() : 0) + allocations;
  const size_t each = price();
  size_t count = std::min(before + credit / each, most(slot_size));
  // The candidates of ranges start without pages.
  if (each == 1 || slot_size > heap::kLargestSlot)
    count = std::max(count, free_allowance(slot_size));
  period_ = period;
  credit_ = static_cast<uint16_t>(credit % each);
  if (count != before && count_.compare_exchange_strong(before, static_cast<uint8_t>(count)))
    allowed_bytes += (count - before) * std::min(slot_size, kMostCharged);
}

void Allowance::give_up(size_t slot_size) {
  allowed_bytes -= count_.exchange(0) * std::min(slot_size, kMostCharged);
}

bool Allowance::is_scarce() { return price() > 1; }

}  // namespace cling::hardened
