#include "modes/quarantine/dead_buckets.h"

#include <algorithm>
#include <cstring>

#include "heap/contents.h"
#include "heap/huge_pages.h"
#include "os/pages.h"
#include "os/process.h"
#include "report/bad_free.h"

namespace cling::quarantine {
namespace {

using scan::RetiredSlots;

constexpr size_t kAlwaysRevoked = kMiB;
// A block that is revoked and used again costs about 20 microseconds, so this is 2% of the time.
constexpr size_t kAllowancePerMillisecond = heap::kBlockSize;
constexpr size_t kLargestAllowance = 2 * kMiB;
// A revoked range holds only addresses and page tables.
constexpr size_t kRevokedDiscount = 8;

// The attachment of a bucket that has ever been revoked. Written under the lock.
struct Revocation {
  static constexpr AttachmentKind kKind = AttachmentKind::kRevocation;

  std::atomic<bool> is_in_force;
  guard::Guard guard;
};

// Empty for most small buckets, where a page is larger than a block.
Extent own_pages_of(const heap::Bucket& bucket) {
  return bucket.is_starter() ? Extent{} : bucket.extent().inner(os::page_size());
}

// Leaves pages of zeroes alone: they may never have been touched.
void wipe_sparsely(Extent extent) {
  while (!extent.empty()) {
    const size_t length =
        std::min(extent.size(), align_up(extent.begin + 1, 4 * kKiB) - extent.begin);
    if (!heap::is_zero(Extent::at(extent.begin, length)))
      std::memset(pointer_to(extent.begin), 0, length);
    extent.begin += length;
  }
}

}  // namespace

size_t DeadBuckets::retire(heap::Slot slot) {
  const heap::Bucket& bucket = *slot.bucket;
  const Extent object = Extent::at(bucket.address_of_slot(slot.index), bucket.slot_size());
  RetiredSlots* slots = attach(*slot.bucket);
  if (slots == nullptr) [[unlikely]] {
    // With no memory to record it, the slot stays out of use for good.
    wipe_sparsely(object);
    return object.size();
  }
  if (slots->contains(slot.index)) [[unlikely]]
    report::double_free(Operation::kFree, slot.object());
  if (object.size() <= 8 * kKiB) [[likely]]
    std::memset(pointer_to(object.begin), 0, object.size());
  else if (!bucket.is_range())
    wipe_sparsely(object);
  if (bucket.is_range()) [[unlikely]]
    return retire_range(*slots);

  // The wipe came first, because another thread may revoke the bucket as soon as this is retired.
  retire_wiped(*slots, slot.index);
  const size_t word = slot.index / heap::kSlotsPerWord;
  if (slots->retired_in_word(word) == bucket.slots_in_word(word)) [[unlikely]]
    revoke_if_affordable(*slots);
  return object.size();
}

inline void DeadBuckets::retire_wiped(RetiredSlots& slots, size_t index) {
  if (!add(slots, index)) [[unlikely]]
    report::double_free(Operation::kFree, slots.bucket.object(index));
}

size_t DeadBuckets::retire_range(RetiredSlots& slots) {
  const Extent blocks = slots.bucket.extent();
  // It may have been larger than it is now.
  const Extent used = Extent::at(blocks.begin, slots.bucket.resident_bytes());
  bool revokes = used.size() >= kAlwaysRevoked;
  if (!revokes) {
    const os::Hold hold(lock_);
    revokes = can_afford(used.size());
  }
  // An older kernel cannot discard locked pages.
  if (!revokes || !heap::return_pages(blocks)) wipe_sparsely(used);
  retire_wiped(slots, 0);
  if (!revokes) return used.size();
  const os::Hold hold(lock_);
  revoke_if_dead(slots);
  return blocks.size() / kRevokedDiscount;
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
  // A revoked bucket comes back whole or not at all.
  if (is_revoked(slots.bucket) && !(slots.is_wholly_condemned() && restore(slots)))
    slots.spare_all();
  return release_condemned(slots);
}

}  // namespace cling::quarantine
