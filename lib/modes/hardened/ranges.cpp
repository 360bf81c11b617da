#include "modes/hardened/ranges.h"

#include <algorithm>

#include "heap/huge_pages.h"
#include "heap/page_bank.h"
#include "modes/hardened/objects.h"
#include "modes/hardened/rooms.h"
#include "modes/hardened/shared_candidates.h"
#include "modes/quarantine/quarantine.h"
#include "modes/zero_on_free/wipe.h"
#include "os/pages.h"
#include "report/bad_access.h"
#include "support/options.h"

namespace cling::hardened::ranges {
namespace {

using guard::Guard;
using heap::Bucket;
using Contents = heap::ThreadHeap::Contents;

constexpr size_t kSmallestBig = 256 * kKiB;
// Candidates for a larger range would take too many addresses.
constexpr size_t kLargestChosen = kMiB;

constinit guard::GuardPages guard_pages(1024);
// These stay for good, so they must not use up the others' budget.
constinit guard::GuardPages front_guards(512);

bool is_big(size_t size) { return size >= kSmallestBig; }

// The object with its canary and, if it is big, its guard page.
size_t footprint(size_t size) {
  return is_big(size) ? align_up(size, os::page_size()) + os::page_size() : size + Canary::kSize;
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

// The page before a range belongs to nothing, and mostly has a guard already. See rooms.h.
void guard_front(const Bucket& bucket) {
  const Extent page{bucket.base - os::page_size(), bucket.base};
  if (options.guard_percent != 0 && os::is_readable(page.begin))
    static_cast<void>(front_guards.install(page));
}

// A guard page may leave no room for all of the canary, and no need of it.
size_t canary_length(const Bucket& bucket, const RangeRecord& record) {
  if (record.guard == Guard::kNone) return Canary::kSize;
  return std::min(Canary::kSize, record.guard_begin - (bucket.base + record.size));
}

// Gives the object its size, and what follows it. A guard page that is there stays.
void set_end(Bucket& bucket, RangeRecord& record, size_t size) {
  if (is_big(size) && !is_big(record.size)) guard_front(bucket);
  record.size = size;
  if (is_big(size) && record.guard == Guard::kNone) {
    const uintptr_t end = bucket.base + footprint(size);
    add_guard(record, {end - os::page_size(), end});
  }
  record.canary.place(bucket.base + size, canary_length(bucket, record));
}

void check_canary(Bucket& bucket, const RangeRecord& record) {
  const uintptr_t end = bucket.base + record.size;
  if (const uint64_t damage = record.canary.damage(end, canary_length(bucket, record)))
    report::damaged_canary(Canary::first_damaged(end, damage), object_in({&bucket, 0}));
}

void* take_with_record(Site site, size_t size, size_t capacity, size_t alignment) {
  const auto [range, contents] = heap::this_thread.own->take_range(site, size, capacity, alignment);
  if (range == nullptr) return nullptr;
  RangeRecord* record = RangeRecord::of(*range);
  if (record == nullptr && (record = range->attachments.add<RangeRecord>(0)) == nullptr) {
    heap::release_live(*range, 0);
    return nullptr;
  }
  record->contents = contents;
  return pointer_to(range->base);
}

void* choose_range(Random& random, const heap::Request& request, size_t room) {
  const size_t size = footprint(request.size);
  const size_t capacity = std::max({size, footprint(room), heap::kLargestSlot + 1});
  const auto take_whole = [&request](heap::SizeClass size_class) {
    return take_with_record(request.site, size_class.size(), size_class.size(), heap::kBlockSize);
  };
  const bool is_chosen = capacity <= kLargestChosen && request.alignment <= heap::kBlockSize;
  void* fresh = is_chosen ? take_whole(heap::SizeClass::of_range(capacity)) : nullptr;
  if (fresh == nullptr) return take_with_record(request.site, size, capacity, request.alignment);

  const Bucket& range = heap::block_map.at(address_of(fresh));
  const heap::SizeClass size_class = range.key.size_class();
  // Near a limit, a range may be smaller than its class.
  if (range.extent().size() < size_class.size()) return fresh;
  return choose_shared(range.key, size_class.size(), fresh, random,
                       [&] { return take_whole(size_class); });
}

// Makes the object read as zero where it must. True if it then has pages.
bool prepare_contents(Bucket& bucket, const RangeRecord& record, bool was_guarded,
                      const heap::Request& request) {
  if (record.contents == Contents::kZero || was_guarded) return false;
  const Extent used = Extent::at(bucket.base, footprint(request.size));
  // Reading pages that are gone would fault them in twice.
  const bool has_pages = record.contents == Contents::kDirty && !is_big(record.size);
  if (!*options.zero_on_free && !request.is_zeroed) return has_pages;
  if (!has_pages || is_big(request.size)) {
    if (!heap::return_pages(bucket.extent())) wipe(used);
    return false;
  }
  if (!*options.zero_on_free)
    wipe(used);
  else if (const uintptr_t written = first_nonzero(used); written != used.end)
    report::write_after_free(written, object_in({&bucket, 0}));
  return true;
}

// Takes the pages of a big object that is freed, and leaves a guard in their place.
void close(Bucket& bucket, RangeRecord& record) {
  const Extent pages = Extent::at(bucket.base, footprint(record.size));
  if (!remove_guard(record)) return wipe(Extent::at(bucket.base, record.size));
  if (!heap::page_bank::deposit(bucket, record.size))
    wipe(Extent::at(bucket.base, std::max(pages.size(), bucket.resident_bytes())));
  add_guard(record, pages);
}

// For an object that is not big. It may have been.
void leave_open(Bucket& bucket, size_t size) {
  if (heap::page_bank::has_loan(bucket) && heap::page_bank::deposit(bucket, 0)) return;
  if (*options.zero_on_free) wipe(Extent::at(bucket.base, size));
}

}  // namespace

void* allocate(ThreadState& thread, const heap::Request& request, size_t room, size_t copied) {
  if (request.size > heap::kLargestObject || request.alignment > heap::kLargestObject)
    return nullptr;
  heap::page_bank::Withdrawal pages(request.site, request.size);
  void* object = choose_range(thread.random, request, room);
  if (object == nullptr) return nullptr;

  Bucket& bucket = heap::block_map.at(address_of(object));
  RangeRecord& record = *RangeRecord::of(bucket);
  const bool was_guarded = record.guarded().contains(bucket.base);
  if (!remove_guard(record)) {
    heap::release_live(bucket, 0);
    return nullptr;
  }
  bool has_pages = prepare_contents(bucket, record, was_guarded, request);
  heap::resize_range(bucket, footprint(request.size));
  has_pages |= pages.place(bucket);
  heap::note_new_range(bucket, footprint(room), has_pages);
  if (!has_pages && copied < heap::kSmallestMovable)
    heap::fetch_pages(Extent::at(bucket.base, copied));

  // The addresses that were skipped to align it lie between the range and the guard before.
  if (record.contents == Contents::kZero && request.alignment > kLargestRoom) guard_front(bucket);
  record.alignment = request.alignment;
  record.canary = Canary(thread.random);
  set_end(bucket, record, request.size);
  record.is_live = true;
  return object;
}

void release(void* object, Bucket& bucket, ThreadState* thread) {
  RangeRecord* record = RangeRecord::of(bucket);
  if (address_of(object) != bucket.base || record == nullptr || !record->is_live.exchange(false))
    report_bad_pointer(object, Operation::kFree);
  check_canary(bucket, *record);
  const size_t size = record->size;
  Canary::erase(bucket.base + size, canary_length(bucket, *record));
  if (*options.mode == ModeName::kHardenedQuarantine) {
    if (remove_guard(*record)) return quarantine::retire_range(bucket, size, is_big(size));
    wipe(Extent::at(bucket.base, size));
    return quarantine::retire_wiped({&bucket, 0});
  }

  if (is_big(size))
    close(bucket, *record);
  else
    leave_open(bucket, size);
  if (thread == nullptr) return heap::release_live(bucket, 0);
  is_big(size) ? thread->big_ranges.push(bucket, 0, size) : thread->ranges.push(bucket, 0, size);
}

bool resize(Bucket& bucket, size_t size) {
  RangeRecord& record = *RangeRecord::of(bucket);
  if (size > heap::kLargestObject || footprint(size) > bucket.extent().size()) return false;
  check_canary(bucket, record);
  const size_t old_size = record.size;
  const size_t old_length = canary_length(bucket, record);
  const bool keeps_guard = is_big(size) && footprint(size) == footprint(old_size);
  // Shrinking must not fail, so a guard that cannot be opened stays where it is.
  if (!keeps_guard && !remove_guard(record) && size > old_size) return false;
  Canary::erase(bucket.base + old_size, old_length);
  if (size < old_size && is_wiping()) wipe({bucket.base + size, bucket.base + old_size});
  heap::resize_range(bucket, footprint(size));
  record.alignment = heap::kMinimumAlignment;
  set_end(bucket, record, size);
  return true;
}

}  // namespace cling::hardened::ranges
