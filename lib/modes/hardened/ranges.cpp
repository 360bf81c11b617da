#include "modes/hardened/ranges.h"

#include <algorithm>

#include "heap/huge_pages.h"
#include "modes/hardened/candidates.h"
#include "modes/hardened/objects.h"
#include "modes/hardened/thread_state.h"
#include "modes/zero_on_free/wipe.h"
#include "os/pages.h"
#include "report/bad_access.h"
#include "support/options.h"

namespace cling::hardened::ranges {
namespace {

using guard::Guard;
using heap::Bucket;

constexpr size_t kSmallestBig = 256 * kKiB;
// Candidates for a larger range would take too many addresses.
constexpr size_t kLargestChosen = kMiB;
constexpr uint32_t kFallbackBudget = 1024;

constinit guard::GuardPages guard_pages(kFallbackBudget);

bool is_big(size_t size) { return size >= kSmallestBig; }

// The object with its canary and, if it is big, its guard page.
size_t footprint(size_t size) {
  return is_big(size) ? align_up(size, os::page_size()) + os::page_size() : align_up(size + 1, 8);
}

void add_guard(RangeRecord& record, Extent pages) {
  record.guard_begin = pages.begin;
  record.guard_end = pages.end;
  record.guard = guard_pages.install(pages);
  if (record.guard == Guard::kNone) record.guard_end = pages.begin;
}

[[nodiscard]] bool remove_guard(RangeRecord& record) {
  if (!guard_pages.remove(record.guarded(), record.guard)) return false;
  record.guard = Guard::kNone;
  record.guard_end = record.guard_begin.get();
  return true;
}

// An object that ends at its guard page has no room for a canary, and no need of one.
bool has_canary(const Bucket& bucket, const RangeRecord& record) {
  return !record.guarded().contains(bucket.base + record.size);
}

// Gives the object its size, and what follows it. A guard page that is there stays.
void set_end(Bucket& bucket, RangeRecord& record, size_t size) {
  heap::resize_range(bucket, footprint(size));
  record.size = size;
  if (is_big(size) && record.guard == Guard::kNone) {
    const uintptr_t end = bucket.base + footprint(size);
    add_guard(record, {end - os::page_size(), end});
  }
  if (has_canary(bucket, record)) record.canary.place_after_contents(bucket.base + size);
}

void check_canary(const Bucket& bucket, const RangeRecord& record) {
  if (!has_canary(bucket, record)) return;
  const uintptr_t end = bucket.base + record.size;
  if (const uint64_t damage = record.canary.damage(end))
    report::damaged_canary(Canary::first_damaged(end, damage),
                           {bucket.base, record.size, bucket.site()});
}

void* take_range(ThreadState& thread, const heap::Request& request, size_t room) {
  const size_t size = std::max(footprint(request.size), heap::kLargestSlot + 1);
  const size_t capacity = std::max(size, footprint(room));
  if (capacity <= kLargestChosen && request.alignment <= heap::kBlockSize) {
    const heap::SizeClass size_class = heap::SizeClass::of_range(capacity);
    heap::Bin* bin = heap::this_thread.own->find_or_add_bin({request.site, size_class}, 0);
    const heap::Request whole_class{.site = request.site, .size = size_class.size()};
    void* chosen = bin == nullptr ? nullptr
                                  : choose(*bin, candidate_count(capacity), thread.random,
                                           [&] { return heap::allocate(whole_class); });
    if (chosen != nullptr) return chosen;
  }
  return heap::allocate_with_capacity(
      {.site = request.site, .size = size, .alignment = request.alignment}, capacity);
}

}  // namespace

void* allocate(const heap::Request& request, size_t room) {
  ThreadState* thread = request.size <= heap::kLargestObject ? ThreadState::current() : nullptr;
  void* object = thread != nullptr ? take_range(*thread, request, room) : nullptr;
  if (object == nullptr) return nullptr;

  Bucket& bucket = *heap::block_map.find(address_of(object));
  RangeRecord* record = RangeRecord::of(bucket);
  const bool was_used = record != nullptr;
  if (!was_used) record = bucket.attachments.add<RangeRecord>(0);
  if (record == nullptr || !remove_guard(*record)) {
    heap::release(object);
    return nullptr;
  }
  if (was_used && options.zero_on_free == true)
    check_wiped({bucket.base, request.size, request.site});
  else if (was_used && request.is_zeroed)
    wipe(Extent::at(bucket.base, request.size));
  record->canary = Canary(thread->random);
  set_end(bucket, *record, request.size);
  record->is_live = true;
  return object;
}

void release(Bucket& bucket, void* object) {
  RangeRecord* record = RangeRecord::of(bucket);
  if (address_of(object) != bucket.base || record == nullptr || !record->is_live.exchange(false))
    report_bad_pointer(object, Operation::kFree);
  check_canary(bucket, *record);
  const size_t size = record->size;
  heap::sample_range(bucket);
  if (has_canary(bucket, *record)) Canary::erase(bucket.base + size);
  if (options.zero_on_free == true) wipe(Extent::at(bucket.base, size));

  if (is_big(size)) {
    // The pool heap should not count pages that are gone.
    heap::resize_range(bucket, 1);
    if (remove_guard(*record)) add_guard(*record, Extent::at(bucket.base, footprint(size)));
  }
  ThreadState* thread = ThreadState::current();
  if (thread == nullptr) return heap::release(object);
  is_big(size) ? thread->big_ranges.push(object, size) : thread->ranges.push(object, size);
}

bool resize(Bucket& bucket, size_t size) {
  RangeRecord& record = *RangeRecord::of(bucket);
  const size_t old_size = record.size;
  const size_t capacity = bucket.extent().size();
  if (!heap::stays_in_place(size, old_size, capacity) || footprint(size) > capacity) return false;

  check_canary(bucket, record);
  const bool had_canary = has_canary(bucket, record);
  const bool keeps_guard = is_big(size) && footprint(size) == footprint(old_size);
  if (!keeps_guard && !remove_guard(record)) return false;
  if (had_canary) Canary::erase(bucket.base + old_size);
  if (size < old_size && options.zero_on_free == true)
    wipe({bucket.base + size, bucket.base + old_size});
  set_end(bucket, record, size);
  return true;
}

}  // namespace cling::hardened::ranges
