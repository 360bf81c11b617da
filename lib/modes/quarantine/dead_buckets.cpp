#include "modes/quarantine/dead_buckets.h"

#include <algorithm>

#include "heap/central.h"
#include "heap/huge_pages.h"
#include "heap/page_bank.h"
#include "modes/zero_on_free/slot_bytes.h"
#include "modes/zero_on_free/wipe.h"
#include "os/pages.h"
#include "os/process.h"
#include "report/bad_free.h"
#include "support/options.h"

namespace cling::quarantine {
namespace {

using scan::RetiredSlots;

constexpr size_t kAlwaysRevoked = kMiB;
// A block that is revoked and used again costs about 20 microseconds, so this is 2% of the time.
constexpr size_t kAllowancePerMillisecond = heap::kBlockSize;
constexpr size_t kLargestAllowance = 2 * kMiB;
// A revoked range holds only addresses, and page tables if it is small.
constexpr size_t kRevokedDiscount = 32;

// The attachment of a bucket that has ever been revoked. Written under the lock.
struct Revocation {
  static constexpr AttachmentKind kKind = AttachmentKind::kRevocation;

  std::atomic<bool> is_in_force;
  guard::Guard guard;
};

// Its pages cannot be read, and are not ours to open again.
bool is_closed(const heap::Bucket& bucket) {
  return bucket.key.size_class() == heap::central::layout().closed_class;
}

// Empty for most small buckets, where a page is larger than a block.
Extent own_pages_of(const heap::Bucket& bucket) {
  if (bucket.is_starter() || is_closed(bucket)) return {};
  return bucket.extent().inner(os::page_size());
}

// Its pages may be revoked, so this comes before the wipe.
void expect_unretired(const RetiredSlots* slots, heap::Slot slot) {
  if (slots != nullptr && slots->contains(slot.index)) [[unlikely]]
    report::double_free(Operation::kFree, slot.object());
}

// Under hardened, a write after free is to be reported. But it comes through a pointer that keeps
// its object from ever being reused, and revoking would undo it. This leaves out the slots that a
// sweep is about to release.
void check_still_wiped(const RetiredSlots& slots, bool is_sweeping) {
  const heap::Bucket& bucket = slots.bucket;
  if (!is_hardened(*options.mode) || !*options.zero_on_free) return;
  if (bucket.is_range() || is_closed(bucket) || DeadBuckets::is_revoked(bucket)) return;
  for (size_t word = 0; word < bucket.word_count(); ++word) {
    uint64_t held =
        slots.retired_in_word(word) & ~(is_sweeping ? slots.condemned_in_word(word) : 0);
    while (held != 0)
      check_wiped(bucket.object(word * heap::kSlotsPerWord + os::take_lowest_bit(held)));
  }
}

}  // namespace

// The wipe comes first, because another thread may revoke the bucket as soon as this is retired.
[[gnu::always_inline]] inline size_t DeadBuckets::retire_wiped(RetiredSlots* slots,
                                                               heap::Slot slot) {
  const size_t size = slot.bucket->size_units;
  // With no memory to record it, the slot stays out of use for good.
  if (slots == nullptr) [[unlikely]]
    return size;
  if (!add(*slots, slot.index)) [[unlikely]]
    report::double_free(Operation::kFree, slot.object());
  const size_t word = slot.index / heap::kSlotsPerWord;
  if (slots->retired_in_word(word) == slot.bucket->slots_in_word(word)) [[unlikely]]
    revoke_if_affordable(*slots);
  return size;
}

size_t DeadBuckets::retire_wiped(heap::Slot slot) {
  return retire_wiped(attach(*slot.bucket), slot);
}

size_t DeadBuckets::retire(heap::Slot slot) {
  heap::Bucket& bucket = *slot.bucket;
  if (bucket.is_range()) [[unlikely]]
    return retire_range(bucket, bucket.slot_size(), false);
  RetiredSlots* slots = attach(bucket);
  expect_unretired(slots, slot);
  const Extent bytes = Extent::at(bucket.address_of_slot(slot.index), bucket.size_units);
  if (bytes.size() <= slot_bytes::kLargestNarrow)
    slot_bytes::wipe_narrow(bytes.begin, bytes.size());
  else
    wipe_sparsely(bytes);
  return retire_wiped(slots, slot);
}

size_t DeadBuckets::retire_range(heap::Bucket& range, size_t size, bool must_revoke) {
  RetiredSlots* slots = attach(range);
  expect_unretired(slots, {&range, 0});
  // It may have been larger than it is now.
  const Extent used = Extent::at(range.base, range.resident_bytes());
  bool revokes = must_revoke || used.size() >= kAlwaysRevoked;
  if (!revokes) {
    const os::Hold hold(lock_);
    revokes = can_afford(used.size());
  }
  const bool loses_pages = revokes || heap::page_bank::has_loan(range);
  // An older kernel cannot discard locked pages.
  if (!loses_pages || !heap::page_bank::deposit(range, revokes ? size : 0)) wipe_sparsely(used);
  if (slots == nullptr) return used.size();
  if (!add(*slots, 0)) report::double_free(Operation::kFree, range.object(0));
  if (!revokes) return used.size();
  const os::Hold hold(lock_);
  revoke_if_dead(*slots);
  return range.extent().size() / kRevokedDiscount;
}

void DeadBuckets::revoke_if_affordable(RetiredSlots& slots) {
  if (own_pages_of(slots.bucket).empty() || !slots.is_wholly_retired()) return;
  const os::Hold hold(lock_);
  if (can_afford(slots.bucket.extent().size())) revoke_if_dead(slots);
}

bool DeadBuckets::can_afford(size_t bytes) {
  if (are_scans_failing_) return true;
  const uint64_t now = os::coarse_milliseconds() * kAllowancePerMillisecond + kLargestAllowance;
  const uint64_t until = std::max(spent_until_, now - kLargestAllowance) + bytes;
  if (until > now) return false;
  spent_until_ = until;
  return true;
}

bool DeadBuckets::is_revoked(const heap::Bucket& bucket) {
  const auto* revocation = bucket.attachments.find<Revocation>();
  return revocation != nullptr && revocation->is_in_force;
}

// Only a sweep ends a slot's retirement, and it holds the lock.
bool DeadBuckets::revoke_if_dead(RetiredSlots& slots) {
  heap::Bucket& bucket = slots.bucket;
  const Extent pages = own_pages_of(bucket);
  if (pages.empty() || !slots.is_wholly_retired() || is_revoked(bucket)) return false;
  check_still_wiped(slots, false);
  auto* revocation = bucket.attachments.find<Revocation>();
  if (revocation == nullptr) revocation = bucket.attachments.add<Revocation>(0);
  if (revocation == nullptr) return heap::return_pages(pages);
  // A fault can come as soon as the guard stands.
  revocation->is_in_force = true;
  revocation->guard = guards_.install(pages);
  if (revocation->guard == guard::Guard::kNone) heap::return_pages(pages);
  return true;
}

bool DeadBuckets::restore(RetiredSlots& slots) {
  Revocation& revocation = *slots.bucket.attachments.find<Revocation>();
  if (!guards_.remove(own_pages_of(slots.bucket), revocation.guard)) return false;
  revocation.is_in_force = false;
  return true;
}

bool DeadBuckets::revoke_all() {
  const os::Hold hold(lock_);
  bool had_pages = false;
  for_each_bucket([&](RetiredSlots& slots) { had_pages |= revoke_if_dead(slots); });
  return had_pages;
}

scan::Target::Swept DeadBuckets::sweep(bool complete) {
  return RetiredSet::sweep(complete,
                           [&](RetiredSlots& slots) { return sweep_bucket(slots, complete); });
}

size_t DeadBuckets::sweep_bucket(RetiredSlots& slots, bool complete) {
  const os::Hold hold(lock_);
  are_scans_failing_ = !complete;
  if (slots.is_pinned() || !complete) revoke_if_dead(slots);
  if (slots.is_pinned()) check_still_wiped(slots, true);
  // A revoked bucket comes back whole or not at all.
  if (is_revoked(slots.bucket) && !(slots.is_wholly_condemned() && restore(slots)))
    slots.spare_all();
  return release_condemned(slots);
}

}  // namespace cling::quarantine
