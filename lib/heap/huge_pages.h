// When the heap's addresses get huge pages, and how pages move or go back to the kernel. Any thread
// may call these, under any heap lock or none, for addresses that no other thread is using.
#pragma once

#include <cstddef>

#include "heap/bucket.h"
#include "os/extent.h"

namespace cling::heap {

// Returns the pages that lie wholly within `extent`. True only if all of it now reads as zero.
// One system call, unless it is the first to touch a huge page or the pages are locked.
bool return_pages(Extent extent);

// For a caller that takes pages away by other means. The kernel would otherwise keep all of a huge
// page that is partly unmapped, and fill returned pages in again.
void prepare_return(Extent pages);

// Gives pages to `extent` now, as huge pages where whole ones fit. With huge_pages=0, only to its
// start.
void fetch_pages(Extent extent);

// For new blocks whose pages were fetched ahead, and may have gone again.
void fetch_again_if_split(Extent extent);

// Lets part of a range fault in as huge pages, until its pages are returned.
void expect_filling(Extent extent);

// Moves the pages themselves, from the start of `source` for as far as it can, and returns how far.
// What has moved reads as zero. Only whole huge pages' worth moves, between aligned addresses.
size_t move_pages(uintptr_t target, Extent source);

// For every range that is handed out, once it has its size. It may grow in place to `capacity`.
void note_new_range(const Bucket& range, size_t capacity, bool has_pages);

// Learns from a live range whether its site fills what it asks for. For the thread that is about to
// free it. A mode that takes the pages away before release() calls this first.
void sample_range(const Bucket& range);

}  // namespace cling::heap
