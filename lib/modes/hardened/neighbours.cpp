#include "modes/hardened/neighbours.h"

#include <algorithm>

#include "modes/hardened/objects.h"
#include "report/bad_access.h"

namespace cling::hardened {
namespace {

// Another thread may free or resize a neighbour between the loads of its record and of its canary,
// and even bring back the same record. It cannot do that unseen a thousand times in a row.
// Each look writes the record back, which the exchange that ends an object's life must then follow.
// A load could find the canary erased and the record still live, since that is no full barrier.
template <class Record>
void report_if_damage_lasts(heap::Bucket& bucket, size_t index) {
  constexpr int kLooks = 1000;
  const SlotRecords& records = *SlotRecords::of(bucket);
  Record record = records.at<Record>(index);
  if (record >= 0) return;
  const uintptr_t end = bucket.address_of_slot(index) + (record - SlotRecords::kLive<Record>);
  const uint64_t damage = records.canary.damage(end);
  for (int look = 0; look < kLooks; ++look) {
    if (!records.at<Record>(index).compare_exchange_strong(record, record) ||
        records.canary.damage(end) == 0)
      return;
  }
  if (damage != 0)
    report::damaged_canary(Canary::first_damaged(end, damage), object_in({&bucket, index}));
}

}  // namespace

void examine_neighbours(heap::Bucket& bucket, size_t index) {
  constexpr size_t kReach = SlotRecords::kNeighboursEachSide;
  const size_t end = std::min<size_t>(index + kReach + 1, bucket.slot_count);
  for (size_t other = index - std::min(index, kReach); other < end; ++other) {
    SlotRecords::is_narrow(bucket.slot_size())
        ? report_if_damage_lasts<SlotRecords::Narrow>(bucket, other)
        : report_if_damage_lasts<SlotRecords::Wide>(bucket, other);
  }
}

}  // namespace cling::hardened
