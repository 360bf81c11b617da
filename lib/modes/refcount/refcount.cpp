#include "modes/refcount/refcount.h"

#include <algorithm>

#include "heap/central.h"
#include "heap/huge_pages.h"
#include "heap/page_bank.h"
#include "heap/reclaim.h"
#include "modes/refcount/cards.h"
#include "modes/refcount/dangling.h"
#include "modes/refcount/freed_objects.h"
#include "modes/retiring_mode.h"
#include "os/pages.h"
#include "os/sealed.h"
#include "report/bad_access.h"
#include "support/moved.h"
#include "support/options.h"

namespace cling::refcount {
namespace {

// A batch is due when the program has freed this much, and at least half of what the last one read,
// a share of what that one had to keep, and a share of the heap. An object that dies before its
// first batch is never counted, so larger batches are faster.
constexpr size_t kSmallestBatch = 256 * kKiB;
constexpr size_t kPinnedPerFreedByte = 4;
constexpr size_t kHeapPerFreedByte = 64;
// A scan is due when the objects that batches keep have grown by this share of what the last scan
// read, so that scanning costs a fixed amount for each byte leaked.
constexpr size_t kWorkPerLeakedByte = 8;
constexpr size_t kSmallestLeak = kMiB;
// An object this large loses its pages when it is freed, which spares searching it for pointers.
constexpr size_t kSmallestDiscard = 4 * kMiB;

CLING_MOVED constinit Moved<FreedObjects> freed;
// These two are guarded by scan::lock(). The first is since the last scan.
constinit size_t least_pinned = 0;
constinit size_t leak_allowance = kSmallestLeak;
constinit Relaxed<size_t> latest_range_size = 0;

class Refcount final : public RetiringMode {
 public:
  static void start() {
    RetiringMode::start(kSmallestBatch);
    cards::start();
  }

  [[gnu::flatten]] void release(void* object) override {
    const heap::Slot slot = heap::live_slot(object, Operation::kFree);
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

  void* reallocate(void* object, size_t size) override {
    const size_t usable = unretired_slot(object, Operation::kRealloc).bucket->slot_size();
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
    if (resized != nullptr && resized != object) release(object);
    return resized;
  }

  void will_wipe(Extent bytes) override { cards::open_counted(bytes); }
  void did_copy_to(Extent bytes) override { cards::open_all(bytes); }

  size_t collect() override {
    scan::wipe_dead_frames();
    const os::Hold hold(scan::lock());
    pace().restart();
    const std::optional<FreedObjects::Batch> batch = freed->release_unreferenced();
    return (batch ? batch->swept.reclaimed_bytes : 0) + scan_now();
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
    report_dangling(*freed);
  }

 private:
  [[gnu::noinline]] static void drop_from_range(heap::Bucket& range) {
    const Extent words = Extent::at(range.base, range.slot_size());
    latest_range_size = words.size();
    const bool is_large = words.size() >= kSmallestDiscard;
    if (!is_large && !heap::page_bank::has_loan(range)) return cards::drop_pointers(words);
    cards::open_counted(words);
    if (!heap::page_bank::deposit(range, is_large ? words.size() : 0))
      cards::drop_any_pointers(words);
  }

  [[gnu::noinline]] static void drop_from_any(Extent words) {
    if (words.size() >= kSmallestDiscard) [[unlikely]] {
      const Extent pages = words.inner(os::page_size());
      cards::open_counted(pages);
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

  void reclaim() override {
    pace().restart();
    const std::optional<FreedObjects::Batch> batch = freed->release_unreferenced();
    if (!batch) {
      // Until a batch works again, every release takes a scan.
      scan_now();
      return pace().set_threshold(leak_allowance);
    }
    const size_t pinned = batch->swept.pinned_bytes;
    // One batch that follows a long run of stores says little about the next.
    const size_t work = std::min(batch->work / 2, 2 * pace().threshold());
    pace().set_threshold(std::max(
        {work, pinned / kPinnedPerFreedByte, heap::central::reserved_bytes() / kHeapPerFreedByte}));
    least_pinned = std::min(least_pinned, pinned);
    // What is left on the stack of the last two frees is no leak, however large they were.
    const size_t recent = 2 * latest_range_size;
    latest_range_size = 0;
    if (pinned >= least_pinned + leak_allowance + recent) scan_now();
    heap::reclaim::tick();
  }

  static size_t scan_now() {
    scan::wipe_dead_frames();
    const scan::Outcome outcome = freed->release_by_scan();
    least_pinned = outcome.swept.pinned_bytes;
    leak_allowance = outcome.complete ? std::max(kSmallestLeak, outcome.work / kWorkPerLeakedByte)
                                      : std::min(2 * leak_allowance, kLargestBackOff);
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
