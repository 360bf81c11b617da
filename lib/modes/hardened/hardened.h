// The pool heap with canaries, guard pages, a random choice of address and a delay before reuse.
#pragma once

#include "modes/hardened/ranges.h"
#include "modes/hardened/slots.h"
#include "modes/mode.h"

namespace cling::hardened {

// Call it before the first allocation. With a quarantine, freed objects go there and not into a
// queue.
Mode& start(Mode* quarantine);

// For the bucket that the block map gives.
[[gnu::always_inline]] inline void release(void* object, heap::Bucket& bucket,
                                           ThreadState* thread) {
  bucket.is_range() ? ranges::release(object, bucket, thread)
                    : slots::release(object, bucket, thread);
}

}  // namespace cling::hardened
