#include "modes/detect/view.h"

#include "modes/detect/span.h"
#include "os/guard_regions.h"

namespace cling::detect {
namespace {

bool is_freed(Life life) { return life != Life::kUnused && life != Life::kLive; }

}  // namespace

void View::condemn(Callback<void(Extent)> visit) {
  for (size_t row = 0; freed != 0 && row < aliases().size(); ++row) {
    const Alias alias = table[row];
    if (alias.life() != Life::kDead) continue;
    table[row] = alias.with(Life::kCondemned);
    visit(rows(row, row + 1));
  }
}

size_t View::sweep(bool complete) {
  const size_t count = aliases().size();
  const uint32_t freed_before = freed;
  for (size_t first = 0; freed != 0 && first < count; ++first) {
    if (table[first].get().life() != Life::kCondemned) continue;
    // One call serves all rows up to the next guard that must stay: it leaves the others alone.
    size_t last = first;
    for (size_t row = first; row < count; ++row) {
      const Life life = table[row].get().life();
      if (life == Life::kDying || life == Life::kDead) break;
      if (life == Life::kCondemned) last = row;
    }
    const bool is_open = complete && os::remove_guard_region(rows(first, last + 1));
    for (size_t row = first; row <= last; ++row) {
      const Alias alias = table[row];
      if (alias.life() != Life::kCondemned) continue;
      table[row] = is_open ? Alias{} : alias.with(Life::kDead);
      if (!is_open) continue;
      if (holds_slots()) span.load()->wipe_and_release_slot(row, alias.slot);
      guard::stored_stacks.drop(alias.allocation);
      guard::stored_stacks.drop(alias.release);
      --taken;
      --freed;
    }
    first = last;
  }
  return freed_before - freed;
}

void View::install_guards() const {
  const size_t count = aliases().size();
  static_cast<void>(os::install_guard_region(rows(count, count + 1)));
  for (size_t first = 0; freed != 0 && first < count; ++first) {
    size_t end = first;
    while (end < count && is_freed(table[end].get().life())) ++end;
    if (end != first) static_cast<void>(os::install_guard_region(rows(first, end)));
    first = end;
  }
}

}  // namespace cling::detect
