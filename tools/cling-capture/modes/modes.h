// What each mode adds to the pool heap.
#pragma once

#include "bucket.h"
#include "ledger.h"
#include "memory.h"
#include "runtime.h"

namespace cling::capture {

// These correct the contents of a bucket, in this order.

// For quarantine, refcount and detect.
void read_retired(Memory& memory, const heap::Bucket& bucket, Contents& contents);
// Only for a mode that is hardened.
void read_hardened(Memory& memory, const heap::Bucket& bucket, Contents& contents);
// For detect.
void read_own_pages(Memory& memory, const heap::Bucket& bucket, Contents& contents);

// These count objects outside the pool heap, if their mode is running.

void count_aliases(Memory& memory, const Runtime& runtime, Ledger& ledger);
void count_samples(Memory& memory, const Runtime& runtime, Ledger& ledger);

}  // namespace cling::capture
