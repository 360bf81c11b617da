#include "modes/recovery/recovery.h"

#include <utility>

#include "heap/central.h"
#include "heap/commons.h"
#include "heap/reclaim.h"
#include "os/pages.h"
#include "os/sealed.h"
#include "scan/scanner.h"

namespace cling::recovery {
namespace {

// The buckets on the shelves. They get no attachment, since this runs when memory is exhausted.
//
// Free slots are roots too: pools do not wipe them, so a dangling read or the slot's next object
// can still come upon the pointers in them.
class ShelvedBuckets final : public scan::Target {
 public:
  bool condemn(scan::Filter& filter) override {
    if (!filter.reset(heap::central::reserved_bytes(), heap::kBlockShift)) return false;
    condemned_ = heap::commons::empty_shelves();
    for (heap::Bucket* it = condemned_.front(); it != nullptr; it = condemned_.after(*it)) {
      it->is_condemned = true;
      filter.add({it->extent().begin, it->extent().end + 1});
    }
    return !condemned_.empty();
  }

  // Pools do not pad their objects, so this may point just past the end of the bucket before.
  void mark(uintptr_t address) override {
    for (const uintptr_t within : {address, address - 1}) {
      heap::Bucket* bucket = heap::block_map.find(within);
      if (bucket != nullptr) bucket->is_condemned = false;
    }
  }

  Swept sweep(bool complete) override {
    Swept swept;
    heap::BucketList unreachable;
    while (heap::Bucket* bucket = condemned_.front()) {
      condemned_.remove(*bucket);
      if (std::exchange(bucket->is_condemned, false) && complete) {
        swept.reclaimed_bytes += bucket->extent().size();
        unreachable.push_back(*bucket);
      } else {
        swept.pinned_bytes += bucket->extent().size();
        heap::commons::receive(*bucket, nullptr);
      }
    }
    heap::central::dissolve(unreachable);
    return swept;
  }

 private:
  heap::BucketList condemned_;
};

class Recovery final : public Mode {
 public:
  void* allocate(const Request& request) override {
    return collect_on_failure(request.size, request.alignment,
                              [&] { return heap::allocate(request); });
  }

  void* reallocate(void* object, size_t size) override {
    inspect(object, Operation::kRealloc);
    return collect_on_failure(size, heap::kMinimumAlignment,
                              [&] { return heap::reallocate(object, size); });
  }

  bool allows_fast_allocation() const override { return true; }
  bool allows_fast_release() const override { return true; }

  size_t collect() override {
    heap::reclaim::trim();
    scan::wipe_dead_frames();
    const os::Hold hold(scan::lock());
    ShelvedBuckets shelved;
    return scan::collect(shelved).swept.reclaimed_bytes;
  }

  void prepare_fork() override { scan::lock().lock_for_fork(); }
  void finish_fork(bool /*is_child*/) override { scan::lock().unlock_after_fork(); }

 private:
  // At best the kernel gets all of the heap back.
  bool could_scan_serve(size_t size, size_t alignment) const override {
    return alignment <= heap::kLargestObject &&
           os::could_map_after_unmapping(size, alignment, heap::central::reserved_bytes());
  }
};

CLING_SEALED constinit Recovery recovery;

}  // namespace

Mode& start() {
  scan::prepare();
  return recovery;
}

}  // namespace cling::recovery
