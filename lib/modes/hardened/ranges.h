// Objects that have blocks of their own. A big one lies between two guard pages, and becomes
// inaccessible as a whole when it is freed.
#pragma once

#include <atomic>

#include "guard/guard_pages.h"
#include "heap/heap.h"
#include "modes/hardened/canary.h"
#include "modes/hardened/thread_state.h"
#include "support/relaxed.h"

namespace cling::hardened {

// The attachment of a range. The thread that holds the object writes it, and any may read it.
struct RangeRecord {
  static constexpr AttachmentKind kKind = AttachmentKind::kRangeRecord;

  // Null if the range was never taken from the pool heap.
  static RangeRecord* of(const heap::Bucket& bucket) {
    return bucket.attachments.find<RangeRecord>();
  }

  Extent guarded() const { return {guard_begin, guard_end}; }

  std::atomic<bool> is_live;
  // What was asked for.
  Relaxed<size_t> size;
  Relaxed<size_t> alignment;
  Canary canary;
  // As the pool heap gave it.
  heap::ThreadHeap::Contents contents;
  // The pages of a freed object stay guarded in the pool heap, which never touches them.
  guard::Guard guard;
  Relaxed<uintptr_t> guard_begin;
  Relaxed<uintptr_t> guard_end;
};

namespace ranges {

// Null if memory is exhausted or the size is impossible. If addresses allow, the object can later
// grow in place to `room` bytes. The caller is about to write its first `copied` bytes.
void* allocate(ThreadState& thread, const heap::Request& request, size_t room, size_t copied);

// Reports anything but a live object with its canary intact. Without a thread there is no delay.
void release(void* object, heap::Bucket& bucket, ThreadState* thread);
// For a live object. Checks its canary, unless the range has no room: then it gives false.
bool resize(heap::Bucket& bucket, size_t size);

}  // namespace ranges
}  // namespace cling::hardened
