// A number that changes whenever something that tools/cling-capture reads does. Whoever includes
// this compiles with -fno-access-control, so that no class needs a friend outside the library.
#pragma once

#include <bit>
#include <cstddef>
#include <initializer_list>

#include "guard/stored_stacks.h"
#include "heap/address_space.h"
#include "heap/block_map.h"
#include "heap/one_time.h"
#include "modes/counting/vocabulary.h"
#include "modes/detect/aliases.h"
#include "modes/detect/own_pages.h"
#include "modes/hardened/ranges.h"
#include "modes/hardened/slot_records.h"
#include "modes/retiring_mode.h"
#include "modes/sample/slots.h"
#include "site/prefixes.h"
#include "site/site_table.h"
#include "support/hash.h"
#include "support/health.h"
#include "support/layout.h"
#include "support/meta_heap.h"

namespace cling {
namespace layout_version {

// Raise it for a change of meaning that moves no field.
inline constexpr uint64_t kRevision = 1;

constexpr uint64_t mix(std::initializer_list<uint64_t> numbers) {
  uint64_t hash = 1;
  for (const uint64_t number : numbers) hash = hash_step(hash, number);
  return hash;
}

template <class... Types>
inline constexpr uint64_t kSizes = mix({sizeof(Types)...});

template <auto... kValues>
inline constexpr uint64_t kNumbers = mix({static_cast<uint64_t>(kValues)...});

// NOLINTNEXTLINE(bugprone-macro-parentheses,bugprone-sizeof-expression)
#define CLING_FIELD(Type, name) mix({offsetof(Type, name), sizeof(decltype(Type::name))})

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Winvalid-offsetof"

constexpr uint64_t of_records() {
  return mix({kSizes<Layout, Health>, CLING_FIELD(Layout, health), CLING_FIELD(Layout, block_map),
              CLING_FIELD(Health, scan_failure), CLING_FIELD(Health, guards_missed),
              CLING_FIELD(Health, barrier_has_run), CLING_FIELD(Health, has_guard_regions),
              CLING_FIELD(Health, is_sealed)});
}

template <class T, size_t kCapacity, size_t kLength, template <class, size_t, size_t> class Array>
constexpr uint64_t shape_of(const Array<T, kCapacity, kLength>* /*array*/) {
  return mix({sizeof(Array<T, kCapacity, kLength>), sizeof(T), kCapacity, kLength});
}

// For a GrowingArray or a SparseArray.
template <class... Arrays>
inline constexpr uint64_t kShapes = mix({shape_of(static_cast<const Arrays*>(nullptr))...});

constexpr uint64_t of_arrays() {
  return kShapes<site::ModuleArray, heap::one_time::Records, decltype(site::SiteTable::records_),
                 decltype(site::Prefixes::entries_), decltype(guard::StoredStacks::entries_),
                 decltype(detect::ViewSpace::views_), decltype(sample::Slots::slots_)>;
}

constexpr uint64_t of_sites() {
  using namespace site;  // NOLINT(google-build-using-namespace)
  using Routes = PublishedTable<Route>;
  return mix({kSizes<SiteTable, SiteRecord, Module, Route, Prefixes, Prefixes::Entry, Snapshot>,
              kNumbers<kLongestChain, kSiteCapacity, os::kAddressBits, FrameRule::kBits,
                       SiteIdentity::Kind::kEverything, Snapshot::kWindow, Snapshot::kIndexShift>,
              CLING_FIELD(SiteTable, count_),
              CLING_FIELD(SiteTable, records_),
              CLING_FIELD(SiteRecord, identity),
              CLING_FIELD(SiteRecord, first_size),
              CLING_FIELD(SiteIdentity, kind),
              CLING_FIELD(SiteIdentity, chain),
              CLING_FIELD(SiteIdentity, name),
              CLING_FIELD(Module, path),
              CLING_FIELD(Module, build_id),
              CLING_FIELD(Module, load_bias),
              CLING_FIELD(Routes, offset_mask_),
              CLING_FIELD(Routes, entries_),
              CLING_FIELD(Route, exact_size),
              CLING_FIELD(Route, exact_site),
              CLING_FIELD(Route, site),
              CLING_FIELD(Route, step),
              CLING_FIELD(Prefixes, entries_),
              CLING_FIELD(Snapshot, first_),
              CLING_FIELD(Snapshot, argument_),
              CLING_FIELD(Snapshot, count_)});
}

constexpr uint64_t of_heap() {
  using namespace heap;  // NOLINT(google-build-using-namespace)
  using Reservation = AddressSpace::Reservation;
  using one_time::Record;
  return mix({kSizes<Bucket, BlockMap, BlockMap::Leaf, Record>,
              kNumbers<kBlockSize, kMostSlots, kRangeGrain, kStarterStride, Bucket::State::kShelved,
                       BlockMap::kWholeBucketShift, SizeClass::kLastSlotClass>,
              CLING_FIELD(Bucket, attachments),
              CLING_FIELD(Bucket, blocks),
              CLING_FIELD(Bucket, resident_grains),
              CLING_FIELD(Bucket, key),
              CLING_FIELD(Bucket, size_units),
              CLING_FIELD(Bucket, base),
              CLING_FIELD(Bucket, slot_count),
              CLING_FIELD(Bucket, state),
              CLING_FIELD(BlockMap, root_),
              CLING_FIELD(AddressSpace, newest_),
              CLING_FIELD(Reservation, extent),
              CLING_FIELD(Reservation, open_end),
              CLING_FIELD(Reservation, older),
              CLING_FIELD(Record, address),
              CLING_FIELD(Record, units),
              CLING_FIELD(Record, state),
              CLING_FIELD(Record, origin),
              CLING_FIELD(meta_heap::Mapping, extent),
              CLING_FIELD(meta_heap::Mapping, older),
              CLING_FIELD(meta_heap::Mapping, next)});
}

constexpr uint64_t of_tracked_objects() {
  using detect::Aliases, detect::Span, detect::View, detect::ViewSpace, guard::StoredStacks,
      sample::Slots;
  using Record = detect::OwnPages::Record;
  return mix({kSizes<StoredStacks::Entry, ViewSpace::Reservation, detect::Shape, Record,
                     detect::OwnPages::PageRecords>,
              kNumbers<guard::Life::kLive, guard::kStackIdBits, AttachmentKind::kPageRecords>,
              CLING_FIELD(StoredStacks, entries_),
              CLING_FIELD(StoredStacks::Entry, site),
              CLING_FIELD(Aliases, space_),
              CLING_FIELD(ViewSpace, newest_),
              CLING_FIELD(ViewSpace, views_),
              CLING_FIELD(Span, pages_),
              CLING_FIELD(View, span),
              CLING_FIELD(View, extent),
              CLING_FIELD(View, table),
              CLING_FIELD(View, shape),

              CLING_FIELD(View, taken),
              CLING_FIELD(Record, object),
              CLING_FIELD(guard::PagedObject, pages),
              CLING_FIELD(guard::PagedObject, size),
              CLING_FIELD(guard::PagedObject, life),

              CLING_FIELD(Slots, slots_),
              CLING_FIELD(Slots::Slot, object),
              CLING_FIELD(Slots::Slot, site)});
}

constexpr uint64_t of_held_objects() {
  using hardened::RangeRecord, hardened::SlotRecords;
  return mix({kSizes<scan::RetiredSlots, SlotRecords, SlotRecords::Narrow, SlotRecords::Wide>,
              kNumbers<Attachments::kKindLimit, AttachmentKind::kRetiredSlots,
                       AttachmentKind::kSlotRecords, AttachmentKind::kRangeRecord,
                       RetiringMode::kPadding, SlotRecords::is_narrow(128),
                       SlotRecords::is_narrow(144), SlotRecords::kNeighboursEachSide>,
              CLING_FIELD(RangeRecord, is_live), CLING_FIELD(RangeRecord, size)});
}

#pragma GCC diagnostic pop
#undef CLING_FIELD

// The places of bit-fields and of a route, which no constant expression gives.
inline uint64_t of_examples() {
  detect::Alias alias{};
  alias.allocation = 1;
  alias.size = 3;
  alias.state = 7;
  return mix({std::bit_cast<uint64_t>(alias), std::bit_cast<uint64_t>(site::Location{1, 3}),
              PublishedTable<site::Route>::spread(1)});
}

}  // namespace layout_version

// Never zero.
inline uint64_t own_layout_version() {
  using namespace layout_version;  // NOLINT(google-build-using-namespace)
  constexpr uint64_t kFields =
      mix({kRevision, of_records(), of_arrays(), counting::kAllocatorSettings.size(), of_sites(),
           of_heap(), of_tracked_objects(), of_held_objects()});
  return (kFields ^ of_examples()) | 1;
}

}  // namespace cling
