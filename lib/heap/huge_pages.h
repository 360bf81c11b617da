// When the heap's addresses get huge pages, and how pages go back to the kernel. Any thread may
// call these, under any heap lock or none.
#pragma once

#include <cstddef>

#include "heap/bucket.h"
#include "os/extent.h"

namespace cling::heap {

// Returns the pages that lie wholly within `extent`. True only if all of it now reads as zero.
bool return_pages(Extent extent);

// For every range that is handed out, once it has its size. It may grow in place to `capacity`.
void note_new_range(const Bucket& range, size_t capacity, bool has_pages);

// Learns from a live range whether its site fills what it asks for. For the thread that is about to
// free it. A mode that takes the pages away before release() calls this first.
void sample_range(const Bucket& range);

}  // namespace cling::heap
