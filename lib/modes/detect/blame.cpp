#include "modes/detect/blame.h"

#include <tuple>
#include <utility>

#include "guard/patterns.h"

namespace cling::detect {
namespace {

// Damage this close together is of one run: a loop may skip padding, or write the canary's value.
constexpr size_t kLongestHole = 32;

struct Occupant {
  guard::Tracked object;
  // In the span's own mapping.
  Extent bytes;
};

// All the canary between two objects. Where rows have no pages, it ends without one.
struct Gap {
  Extent bytes;
  std::optional<Occupant> lower;
  std::optional<Occupant> upper;
};

void narrow(Gap& gap, const Span& span, size_t row, uintptr_t inside) {
  if (span.is_empty(row)) return;
  span.for_each_view([&](const View& view) {
    if (!has_slot(view.table[row].get().life())) return;
    const guard::Tracked object = view.describe(row);
    const Extent bytes = Extent::at(span.own_address(view, object.address), object.size);
    if (bytes.end <= inside && (!gap.lower || bytes.end > gap.lower->bytes.end))
      gap.lower = {object, bytes};
    if (bytes.end > inside && (!gap.upper || bytes.begin < gap.upper->bytes.begin))
      gap.upper = {object, bytes};
  });
}

Gap gap_around(const Span& span, uintptr_t inside) {
  Gap gap;
  size_t first = span.row_of(inside);
  size_t last = first;
  narrow(gap, span, first, inside);
  while (!gap.lower && span.has_canary(first - 1)) narrow(gap, span, --first, inside);
  while (!gap.upper && span.has_canary(last + 1)) narrow(gap, span, ++last, inside);
  gap.bytes = {gap.lower ? gap.lower->bytes.end : span.row(first).begin,
               gap.upper ? gap.upper->bytes.begin : span.row(last).end};
  return gap;
}

// One end of a run of damage: its outermost byte, and the object beyond.
struct End {
  uintptr_t address;
  std::optional<Occupant> next;
  size_t distance;
};

// These two paint over the damage that they pass. It has gone through an object if it reaches one
// side and goes on from the other.
End follow_down(const Span& span, uintptr_t at) {
  for (;;) {
    const Gap gap = gap_around(span, at);
    guard::paint_canary(Extent::at(at, 1));
    while (const auto more = guard::first_damaged(gap.bytes.within({at - kLongestHole, at})))
      guard::paint_canary({*more, std::exchange(at, *more)});
    if (!gap.lower) return {at, std::nullopt, SIZE_MAX};
    const Extent body = gap.lower->bytes;
    const auto beyond = guard::last_damaged({body.begin - Shape::kNarrowGap, body.begin});
    if (at - body.end > kLongestHole || !beyond) return {at, gap.lower, at - body.end};
    at = *beyond;
  }
}

End follow_up(const Span& span, uintptr_t at) {
  for (;;) {
    const Gap gap = gap_around(span, at);
    while (const auto more =
               guard::last_damaged(gap.bytes.within(Extent::at(at + 1, kLongestHole))))
      guard::paint_canary({std::exchange(at, *more), *more + 1});
    guard::paint_canary(Extent::at(at, 1));
    if (!gap.upper) return {at, std::nullopt, SIZE_MAX};
    const Extent body = gap.upper->bytes;
    const auto beyond = guard::first_damaged(Extent::at(body.end, Shape::kNarrowGap));
    if (body.begin - at > kLongestHole || !beyond) return {at, gap.upper, body.begin - at - 1};
    at = *beyond;
  }
}

}  // namespace

// A run starts at its culprit, and ends anywhere.
std::optional<Blame> blame_and_mend(const Span& span, uintptr_t damaged) {
  const End low = follow_down(span, damaged);
  const End high = follow_up(span, damaged);
  const auto& [near, far] =
      low.distance <= high.distance ? std::tie(low, high) : std::tie(high, low);
  if (!near.next) return std::nullopt;
  const Occupant& culprit = *near.next;
  Blame blame{culprit.object, culprit.object.address + (low.address - culprit.bytes.begin), {}};
  // Only a run that touches one object, and no other, is sure to be that one's.
  if (far.next && far.distance <= (near.distance == 0 ? 0 : 2 * kLongestHole))
    blame.suspect = far.next->object.object();
  return blame;
}

}  // namespace cling::detect
