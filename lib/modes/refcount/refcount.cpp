#include "modes/refcount/refcount.h"

#include <algorithm>

#include "heap/huge_pages.h"
#include "heap/page_bank.h"
#include "heap/reclaim.h"
#include "modes/refcount/cards.h"
#include "modes/refcount/dangling.h"
#include "modes/refcount/freed_objects.h"
#include "modes/refcount/schedule.h"
#include "modes/refcount/stacks.h"
#include "modes/retiring_mode.h"
#include "os/pages.h"
#include "os/sealed.h"
#include "report/bad_access.h"
#include "scan/scanner.h"
#include "support/moved.h"
#include "support/options.h"

namespace cling::refcount {
namespace {

// A scan is due when the objects that batches keep have grown by this share of what the last scan
// read, so that scanning costs a fixed amount for each byte leaked.
constexpr size_t kWorkPerLeakedByte = 8;
constexpr size_t kSmallestLeak = kMiB;
// An object this large loses its pages when it is freed, which spares searching it for pointers.
constexpr size_t kSmallestDiscard = 4 * kMiB;

CLING_MOVED constinit Moved<FreedObjects> freed;
constinit Schedule schedule;
// These three are guarded by scan::lock(). The first is since the last scan.
constinit size_t least_pinned = 0;
constinit size_t leak_allowance = kSmallestLeak;
constinit bool has_batch_failed = false;
constinit Relaxed<size_t> latest_range_size = 0;

class Refcount final : public RetiringMode {
 public:
  static void start() {
    RetiringMode::start(Schedule::kSliceSpacing);
    pace().set_threshold(Schedule::kSmallestBatch);
    freed->start();
    stacks::start();
    shadow.start();
  }

  void* allocate(const Request& request) override {
    if (schedule.is_closing_due()) [[unlikely]]
      close_some_cards();
    return RetiringMode::allocate(request);
  }

  void release(void* object) override { retire(object, heap::live_slot(object, Operation::kFree)); }

  void release_from(void* object, heap::Bucket& bucket) override {
    retire(object, heap::live_slot_in(bucket, object, Operation::kFree));
  }

  void* reallocate(void* object, size_t size) override {
    const heap::Slot slot = unretired_slot(object, Operation::kRealloc);
    const size_t usable = slot.bucket->slot_size();
    const Extent old = Extent::at(address_of(object), usable);
    // Shrinking cannot fail, and a range that does so in place forgets its tail.
    if (size < usable && usable - size >= kGranuleSize)
      drop_from_any({old.begin + align_up(size, kGranuleSize), old.end});
    void* resized = collect_on_failure(size, heap::kMinimumAlignment, [&] {
      if (usable < kSmallestDiscard) return resize_or_copy(object, usable, size);
      // The heap may discard the old pages as it copies, so no batch must come between.
      const os::Hold hold(scan::lock());
      return resize_or_copy(object, usable, size);
    });
    if (resized != nullptr && resized != object) release_from(object, *slot.bucket);
    return resized;
  }

  void will_wipe(Extent bytes) override { cards::open_counted(bytes); }
  void did_copy_to(Extent bytes) override { cards::open_all(bytes); }

  size_t collect() override {
    scan::wipe_dead_frames();
    const os::Hold hold(scan::lock());
    finish_scan();
    pace().restart();
    std::optional<FreedObjects::Batch> batch;
    while ((batch = try_batch()) && !batch->is_complete)
      schedule.note_shortfall(Schedule::kSliceSpacing);
    if (batch) schedule.after_batch(*batch);
    scan::wipe_dead_frames();
    return (batch ? batch->swept.reclaimed_bytes : 0) + end_scan(scan::collect(*freed));
  }

  bool trim() override {
    collect();
    return Mode::trim();
  }

  void prepare_fork() override { scan::lock().lock_for_fork(); }
  void finish_fork(bool /*is_child*/) override { scan::lock().unlock_after_fork(); }

  void at_exit() override {
    if (!options.report_dangling) return;
    const os::Hold hold(scan::lock());
    finish_scan();
    report_dangling(*freed);
  }

 private:
  [[gnu::always_inline]] void retire(void* object, heap::Slot slot) {
    const size_t size = slot.bucket->slot_size();
    const Extent bytes = Extent::at(address_of(object), size);
    if (slot.bucket->is_range()) [[unlikely]]
      drop_from_range(*slot.bucket);
    else
      cards::drop_pointers(bytes);
    scan::RetiredSlots* slots = FreedObjects::attach(*slot.bucket);
    // With no memory to remember it by, the object is never used again.
    if (slots == nullptr) [[unlikely]]
      return;
    if (!freed->add(*slots, slot.index)) report::double_free(Operation::kFree, unpadded(slot));
    charge(size);
  }

  [[gnu::noinline]] static void drop_from_range(heap::Bucket& range) {
    const Extent words = Extent::at(range.base, range.slot_size());
    latest_range_size = words.size();
    const bool is_large = words.size() >= kSmallestDiscard;
    if (!is_large && !heap::page_bank::has_loan(range)) return cards::drop_pointers(words);
    cards::uncount(words);
    if (!heap::page_bank::deposit(range, is_large ? words.size() : 0))
      cards::drop_any_pointers(words);
  }

  [[gnu::noinline]] static void drop_from_any(Extent words) {
    if (words.size() >= kSmallestDiscard) [[unlikely]] {
      const Extent pages = words.inner(os::page_size());
      cards::uncount(pages);
      if (heap::return_pages(pages)) {
        cards::drop_any_pointers({words.begin, pages.begin});
        words.begin = pages.end;
      }
    }
    cards::drop_any_pointers(words);
  }

  static void* resize_or_copy(void* object, size_t usable, size_t size) {
    void* resized = heap::resize_or_copy(object, size + kPadding);
    if (resized != nullptr && resized != object)
      cards::open_all(Extent::at(address_of(resized), std::min(usable, size)));
    return resized;
  }

  [[gnu::noinline]] static void close_some_cards() {
    if (scan::urgency() != scan::Urgency::kNone || !scan::lock().try_lock()) return;
    schedule.note_slice();
    // If batches cannot run, scans take their place, and there is no need to ask again soon.
    if (!freed->close_cards(schedule.budget())) cards::backlog = 0;
    scan::lock().unlock();
  }

  static std::optional<FreedObjects::Batch> try_batch() {
    if (schedule.needs_slice()) {
      const std::optional<FreedObjects::Batch> slice = freed->close_cards(schedule.budget());
      if (!slice || !slice->is_complete) return slice;
    }
    return freed->release_unreferenced(schedule.budget());
  }

  void reclaim() override {
    const size_t freed_bytes = pace().freed();
    pace().restart();
    const std::optional<FreedObjects::Batch> batch = try_batch();
    // Until a batch works again, every release takes a scan.
    has_batch_failed = !batch;
    if (!batch) return start_scan();
    if (!batch->is_complete) {
      schedule.note_shortfall(freed_bytes);
      return pace().set_threshold(Schedule::kSliceSpacing);
    }
    pace().set_threshold(schedule.after_batch(*batch));
    const size_t pinned = batch->swept.pinned_bytes;
    least_pinned = std::min(least_pinned, pinned);
    // What is left on the stack of the last two frees is no leak, however large they were.
    const size_t recent = 2 * latest_range_size;
    latest_range_size = 0;
    if (pinned >= least_pinned + leak_allowance + recent) start_scan();
    heap::reclaim::tick();
  }

  void start_scan() {
    scan::wipe_dead_frames();
    go_on_scanning(0);
  }

  void go_on_scanning(size_t freed_bytes) override {
    if (const std::optional<scan::Outcome> outcome = scan::advance(*freed, freed_bytes))
      end_scan(*outcome);
  }

  void finish_scan() {
    while (scan::urgency() != scan::Urgency::kNone) go_on_scanning(kLargestBackOff);
  }

  static size_t end_scan(const scan::Outcome& outcome) {
    least_pinned = outcome.swept.pinned_bytes;
    leak_allowance = outcome.complete ? std::max(kSmallestLeak, outcome.work / kWorkPerLeakedByte)
                                      : std::min(2 * leak_allowance, kLargestBackOff);
    if (has_batch_failed) pace().set_threshold(leak_allowance);
    return outcome.swept.reclaimed_bytes;
  }
};

CLING_SEALED constinit Refcount refcount;

}  // namespace

Mode& start() {
  Refcount::start();
  return refcount;
}

void check(const Access& access) {
  if (options.mode != ModeName::kRefcount) return;
  const heap::Bucket* bucket = heap::block_map.find(access.address);
  if (bucket == nullptr || scan::RetiredSlots::of(*bucket) == nullptr) return;
  const std::optional<heap::Slot> slot = heap::find_slot(access.address);
  if (slot && (FreedObjects::contains(*slot) || slot->is_free()))
    report::use_after_free(access, Refcount::unpadded(*slot));
}

}  // namespace cling::refcount
