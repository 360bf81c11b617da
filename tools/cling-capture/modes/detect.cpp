#include "modes/detect/aliases.h"
#include "modes/detect/own_pages.h"
#include "modes/modes.h"

namespace cling::capture {
namespace {

using detect::Alias;
using detect::Aliases;
using detect::Span;
using detect::View;
using guard::Life;
using guard::StoredStacks;

// Far more than a process can have mapped.
constexpr size_t kMostViews = size_t{1} << 18;

class AliasWalk {
 public:
  AliasWalk(Memory& memory, const Runtime& runtime, Ledger& ledger)
      : memory_(memory),
        ledger_(ledger),
        stacks_(CLING_MEMBER(StoredStacks, runtime.layout.stored_stacks, entries_)) {}

  // The list of a span's views changes, so the walk goes by the addresses that views have.
  void walk(const detect::ViewSpace* space, Extent reservation) {
    using Table = decltype(detect::ViewSpace::views_);
    const auto* table = pointer_to<const Table>(CLING_MEMBER(detect::ViewSpace, space, views_));
    // Views fill a reservation from its start.
    for (uintptr_t at = align_up(reservation.begin, detect::kSmallestSpan);
         at < reservation.end && views_.size() < kMostViews;) {
      const auto* entry = memory_.element(table, at / detect::kSmallestSpan);
      const auto address = memory_.value<uintptr_t>(address_of(entry));
      const auto view = memory_.copy<View>(address);
      if (!views_.insert(address).second || view->extent.begin != at || view->extent.empty() ||
          view->extent.size() > detect::kLargestSpan)
        return;
      if (view->span != nullptr) count(*view);
      at = view->extent.end;
    }
  }

  // RSS counts a page once for each alias that has been used, and once for the span's own mapping.
  void finish() {
    for (const Span* span : spans_) add_resident(memory_.copy(span)->pages_);
    ledger_.memory.live += live_bytes_;
    ledger_.memory.aliases += less(resident_bytes_, live_bytes_);
  }

 private:
  void count(const View& view) {
    spans_.insert(view.span);
    add_resident(view.extent);
    const size_t shift = view.shape.row_shift;
    if (view.taken == 0 || shift < detect::kPageShift || shift >= os::kAddressBits) return;
    std::vector<Alias> aliases(view.extent.size() >> shift);
    memory_.read(address_of(view.table), std::as_writable_bytes(std::span(aliases)));
    for (const Alias alias : aliases) {
      // One that is newer than the copy of its stack has no site.
      const Site site = alias.life() == Life::kLive ? site_of(alias.allocation) : Site();
      if (!site) continue;
      ledger_[site].add(1, alias.size, view.shape.slot_size);
      live_bytes_ += view.shape.slot_size;
    }
  }

  Site site_of(size_t stack) {
    const auto* entries = pointer_to<const decltype(StoredStacks::entries_)>(stacks_);
    return memory_.value<Site>(
        CLING_MEMBER(StoredStacks::Entry, memory_.element(entries, stack), site));
  }

  void add_resident(Extent extent) {
    if (extent.size() <= detect::kLargestSpan)
      resident_bytes_ += memory_.target().resident_bytes(extent).value_or(0);
  }

  Memory& memory_;
  Ledger& ledger_;
  const uintptr_t stacks_;
  std::set<uintptr_t> views_;
  std::set<const Span*> spans_;
  size_t live_bytes_ = 0;
  size_t resident_bytes_ = 0;
};

}  // namespace

// A live slot with no record is one of those that detect does not check.
void read_own_pages(Memory& memory, const heap::Bucket& bucket, Contents& contents) {
  using detect::OwnPages;
  const auto* records = memory.attached<OwnPages::PageRecords>(bucket.attachments);
  if (records == nullptr) return;
  const uintptr_t first = address_of(records) + sizeof *records;
  contents.requested_bytes = 0;
  for (size_t index = 0; index < bucket.slot_count; ++index) {
    if (!has_slot(contents.live, index)) continue;
    const auto record = memory.copy<OwnPages::Record>(first + index * sizeof(OwnPages::Record));
    *contents.requested_bytes += record->object.life == Life::kUnused
                                     ? bucket.slot_size()
                                     : std::min(record->object.size, bucket.slot_size());
  }
}

void count_aliases(Memory& memory, const Runtime& runtime, Ledger& ledger) {
  using detect::ViewSpace;
  if (runtime.layout.aliases == nullptr) return;
  const auto* space =
      pointer_to<const ViewSpace>(CLING_MEMBER(Aliases, runtime.layout.aliases, space_));
  AliasWalk walk(memory, runtime, ledger);
  memory.for_each_in_list(
      memory.value<const ViewSpace::Reservation*>(CLING_MEMBER(ViewSpace, space, newest_)),
      [&](const ViewSpace::Reservation& reservation) {
        walk.walk(space, reservation.extent);
        return reservation.older;
      });
  walk.finish();
}

}  // namespace cling::capture
