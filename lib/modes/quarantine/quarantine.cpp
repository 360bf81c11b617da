#include "modes/quarantine/quarantine.h"

#include <algorithm>

#include "guard/faults.h"
#include "heap/central.h"
#include "heap/reclaim.h"
#include "modes/quarantine/dead_buckets.h"
#include "modes/retiring_mode.h"
#include "os/sealed.h"
#include "report/bad_access.h"
#include "scan/scanner.h"
#include "support/moved.h"

namespace cling::quarantine {
namespace {

constexpr size_t kWorkPerBucket = 2 * kKiB;
constexpr size_t kSmallestThreshold = 2 * kMiB;

CLING_MOVED constinit Moved<DeadBuckets> dead;
// The most that a scan has read lately. Guarded by scan::lock().
constinit size_t recent_peak = 0;

class Quarantine final : public RetiringMode {
 public:
  static void start() {
    RetiringMode::start(kSmallestThreshold);
    // Each revoked bucket would split its huge page.
    heap::central::forgo_huge_pages();
    guard::watch_faults(report_fault);
  }

  using RetiringMode::charge;

  void release(void* object) override {
    charge(dead->retire(heap::live_slot(object, Operation::kFree)));
  }

  [[gnu::flatten]] void release_from(void* object, heap::Bucket& bucket) override {
    charge(dead->retire(heap::live_slot_in(bucket, object, Operation::kFree)));
  }

  void* reallocate(void* object, size_t size) override {
    const heap::Slot slot = unretired_slot(object, Operation::kRealloc);
    void* resized = collect_on_failure(size, heap::kMinimumAlignment, [&] {
      return heap::resize_or_copy(object, size + kPadding);
    });
    if (resized != nullptr && resized != object) charge(dead->retire(slot));
    return resized;
  }

  size_t collect() override {
    scan::wipe_dead_frames();
    const os::Hold hold(scan::lock());
    return scan_now();
  }

  bool trim() override {
    const os::Hold hold(scan::lock());
    scan_now();
    const bool has_revoked = dead->revoke_all();
    return Mode::trim() || has_revoked;
  }

  void prepare_fork() override {
    scan::lock().lock_for_fork();
    dead->lock().lock_for_fork();
  }

  void finish_fork(bool /*is_child*/) override {
    dead->lock().unlock_after_fork();
    scan::lock().unlock_after_fork();
  }

  static bool report_fault(const Access& access) {
    const heap::Bucket* bucket = heap::block_map.find(access.address);
    if (bucket == nullptr || !DeadBuckets::is_revoked(*bucket)) return false;
    if (const std::optional<heap::Slot> slot = heap::find_slot(access.address))
      report::use_after_free(access, unpadded(*slot));
    return false;
  }

 private:
  void reclaim() override {
    pace().restart();
    go_on_scanning(0);
  }

  void go_on_scanning(size_t freed_bytes) override {
    if (const std::optional<scan::Outcome> outcome = scan::advance(*dead, freed_bytes))
      end_scan(*outcome);
  }

  // How much may be freed before the next scan: a fifth of what recent ones read, so that scanning
  // costs a fixed amount for each byte freed, and less while the heap shrinks. But most pages go
  // back only in a scan, so the last frees of a large heap must not wait long for one.
  static size_t allowance_after(size_t work) {
    recent_peak = std::max(work, recent_peak - recent_peak / 16);
    return std::min(recent_peak / 5, std::max(work / 2, 32 * kMiB));
  }

  static size_t scan_now() {
    pace().restart();
    return end_scan(scan::collect(*dead));
  }

  static size_t end_scan(const scan::Outcome& outcome) {
    // What waits in the quarantine must not earn it more room.
    const size_t work = outcome.work - std::min(dead->scattered_bytes(), outcome.work / 4) +
                        dead->condemned_buckets() * kWorkPerBucket;
    pace().set_threshold(allowance_after(work), !outcome.complete);
    heap::reclaim::tick();
    return outcome.swept.reclaimed_bytes;
  }
};

CLING_SEALED constinit Quarantine quarantine;

}  // namespace

Mode& start() {
  Quarantine::start();
  return quarantine;
}

void retire_wiped(heap::Slot slot) { quarantine.charge(dead->retire_wiped(slot)); }

void retire_range(heap::Bucket& range, size_t size, bool must_revoke) {
  quarantine.charge(dead->retire_range(range, size, must_revoke));
}

bool is_revoked(const heap::Bucket& bucket) { return DeadBuckets::is_revoked(bucket); }

}  // namespace cling::quarantine
