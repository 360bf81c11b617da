// Objects that have blocks of their own. A big one is followed by a guard page, and becomes
// inaccessible as a whole when it is freed.
#pragma once

#include <atomic>

#include "guard/guard_pages.h"
#include "heap/heap.h"
#include "modes/hardened/canary.h"
#include "support/relaxed.h"

namespace cling::hardened {

// The attachment of a range. The thread that holds the object writes it, and any may read it.
struct RangeRecord {
  static constexpr AttachmentKind kKind = AttachmentKind::kRangeRecord;

  // Null if the range was never handed out.
  static RangeRecord* of(const heap::Bucket& bucket) {
    return bucket.attachments.find<RangeRecord>();
  }

  Extent guarded() const { return {guard_begin, guard_end}; }

  std::atomic<bool> is_live;
  // What was asked for.
  Relaxed<size_t> size;
  Canary canary;
  // The pages of a freed object stay guarded in the pool heap, which never touches them.
  guard::Guard guard;
  Relaxed<uintptr_t> guard_begin;
  Relaxed<uintptr_t> guard_end;
};

namespace ranges {

// Null if memory is exhausted or the size is impossible. If addresses allow, the object can later
// grow in place to `room` bytes.
void* allocate(const heap::Request& request, size_t room);

// Reports anything but a live object with its canary intact.
void release(heap::Bucket& bucket, void* object);
// For a live object. Checks its canary, unless it has to move: then it gives false.
bool resize(heap::Bucket& bucket, size_t size);

}  // namespace ranges
}  // namespace cling::hardened
