#include "modes/quarantine/quarantine.h"

#include <algorithm>
#include <atomic>

#include "guard/faults.h"
#include "modes/quarantine/dead_buckets.h"
#include "report/bad_access.h"
#include "scan/scanner.h"

namespace cling::quarantine {
namespace {

// With this much after each object, a pointer just past its end does not point into the next one.
constexpr size_t kPadding = 1;

// A scan is due when the program has freed this share of what the last one read, so that scanning
// costs a fixed amount for each byte freed.
constexpr size_t kWorkPerFreedByte = 3;
constexpr size_t kWorkPerBucket = kKiB;
constexpr size_t kSmallestThreshold = 2 * kMiB;
constexpr size_t kLargestBackOff = 1024 * kMiB;
// A thread adds to the shared count this much at a time, in advance, so that none is lost when
// it exits.
constexpr size_t kInstalment = 16 * kKiB;

constinit thread_local size_t prepaid_bytes = 0;

class Quarantine final : public Mode {
 public:
  void* allocate(const Request& request) override {
    Request padded = request;
    padded.size += kPadding;
    return collect_on_failure(request.size, [&] { return heap::allocate(padded); });
  }

  void release(void* object) override {
    const size_t weight = dead_.retire(heap::live_slot(object, Operation::kFree));
    if (weight <= prepaid_bytes) [[likely]]
      prepaid_bytes -= weight;
    else
      pay(weight);
  }

  report::Object inspect(const void* object, Operation operation) override {
    const heap::Slot slot = heap::live_slot(object, operation);
    if (DeadBuckets::contains(slot)) report::double_free(operation, unpadded(slot));
    return unpadded(slot);
  }

  void* reallocate(void* object, size_t size) override {
    inspect(object, Operation::kRealloc);
    void* resized =
        collect_on_failure(size, [&] { return heap::resize_or_copy(object, size + kPadding); });
    if (resized != nullptr && resized != object) release(object);
    return resized;
  }

  heap::Census census() override {
    heap::Census census = DeadBuckets::census();
    census.live_bytes -= census.live_objects * kPadding;
    return census;
  }

  size_t collect() override {
    scan::wipe_dead_frames();
    const os::Hold hold(scan::lock());
    return scan_now();
  }

  bool trim() override {
    const os::Hold hold(scan::lock());
    scan_now();
    const bool has_revoked = dead_.revoke_all();
    return Mode::trim() || has_revoked;
  }

  void prepare_fork() override {
    scan::lock().lock_for_fork();
    dead_.lock().lock_for_fork();
  }

  void finish_fork(bool /*is_child*/) override {
    dead_.lock().unlock_after_fork();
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
  static report::Object unpadded(heap::Slot slot) {
    report::Object object = slot.object();
    object.size -= kPadding;
    return object;
  }

  [[gnu::noinline]] void pay(size_t weight) {
    const size_t freed = freed_ += weight - prepaid_bytes + kInstalment;
    prepaid_bytes = kInstalment;
    if (freed < threshold_) return;
    // While another thread scans, this one goes on, unless the frees are outrunning the sweep.
    if (!scan::lock().try_lock()) {
      if (freed < 2 * threshold_) return;
      scan::lock().lock();
    }
    if (freed_ >= threshold_) scan_now();
    scan::lock().unlock();
  }

  size_t scan_now() {
    freed_ = 0;
    const scan::Outcome outcome = scan::collect(dead_);
    const size_t work = outcome.work + dead_.condemned_buckets() * kWorkPerBucket;
    const size_t least =
        outcome.complete ? kSmallestThreshold : std::min(2 * threshold_, kLargestBackOff);
    threshold_ = std::max(least, work / kWorkPerFreedByte);
    heap::threads::tick();
    return outcome.swept.reclaimed_bytes;
  }

  DeadBuckets dead_;
  // Since the last scan began.
  alignas(os::kCacheLineSize) std::atomic<size_t> freed_ = 0;
  // Written under scan::lock().
  std::atomic<size_t> threshold_ = kSmallestThreshold;
};

constinit Quarantine quarantine;

}  // namespace

Mode& start() {
  scan::prepare();
  guard::watch_faults(Quarantine::report_fault);
  return quarantine;
}

}  // namespace cling::quarantine
