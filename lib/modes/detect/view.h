// One more mapping of a span. Each of its rows is an alias: the address of one object at a time.
#pragma once

#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

#include "guard/tracked.h"
#include "modes/detect/shape.h"
#include "support/callback.h"
#include "support/list.h"
#include "support/options.h"
#include "support/relaxed.h"

namespace cling::detect {

using guard::Life;

// Whether a freed object keeps its slot for as long as its alias is dead. A use after free can then
// be let through, and reaches no other object.
inline bool holds_slots() { return !options.halt_on_error; }

// Whether the object of such an alias still has its bytes of the span.
inline bool has_slot(Life life) {
  return life == Life::kLive || life == Life::kDying || (life != Life::kUnused && holds_slots());
}

// What one alias stands for. It takes one word, because there is one for each object.
struct Alias {
  static constexpr uint64_t kExcused = 1 << 8;

  uint64_t allocation : guard::kStackIdBits;
  // While the object is live, its guard::Origin and kExcused.
  uint64_t release : guard::kStackIdBits;
  uint64_t size : 13;
  uint64_t slot : 8;
  uint64_t state : 3;

  Life life() const { return static_cast<Life>(state); }
  Alias with(Life life) const {
    Alias changed = *this;
    changed.state = static_cast<uint64_t>(life);
    return changed;
  }
};
static_assert(sizeof(Alias) == 8 && kLargestAliased < 1 << 13 && Shape::kMostSlots <= 1 << 8);

class Span;

// The lock of the aliases guards all of it. Anyone may read an alias, and while that is in use, the
// span and the shape.
struct View {
  View(Extent extent, Relaxed<Alias>* table) : extent(extent), table(table) {}

  size_t row_of(uintptr_t address) const { return (address - extent.begin) >> shape.row_shift; }
  Extent rows(size_t first, size_t end) const {
    return {extent.begin + (first << shape.row_shift), extent.begin + (end << shape.row_shift)};
  }
  // The last row has none. It is guarded, so that no overrun passes from one span to another.
  std::span<Relaxed<Alias>> aliases() const {
    return {table, (extent.size() >> shape.row_shift) - 1};
  }
  guard::Tracked describe(size_t row) const {
    const Alias alias = table[row];
    const bool is_live = alias.life() == Life::kLive;
    return {rows(row, row).begin + shape.offset_of(alias.slot),
            alias.size,
            alias.life(),
            static_cast<guard::StackId>(alias.allocation),
            static_cast<guard::StackId>(is_live ? 0 : alias.release),
            std::bit_cast<guard::Origin>(static_cast<uint8_t>(is_live ? alias.release : 0)),
            is_live && (alias.release & Alias::kExcused) != 0};
  }

  // Condemns every dead alias, and visits each.
  void condemn(Callback<void(Extent row)> visit);
  // Makes the condemned aliases unused, or dead again if the scan was not `complete`. Returns how
  // many became unused.
  size_t sweep(bool complete);
  // For a mapping that is new: guards the last row, and the aliases of freed objects.
  void install_guards() const;

  const Extent extent;
  // Room for one alias to each page.
  Relaxed<Alias>* const table;

  // Null while the view is not mapped. It is stored after the shape, which it publishes.
  std::atomic<Span*> span = nullptr;
  Shape shape{};
  Links<View> links{};
  // The aliases that are not unused, and those among them that are not live.
  uint32_t taken = 0;
  uint32_t freed = 0;
  // Whether an object was allocated here since the last sweep.
  bool is_recent = false;
};

using ViewList = List<View, &View::links>;

}  // namespace cling::detect
