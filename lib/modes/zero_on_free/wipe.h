// With zero_on_free, all of the heap that is not in a live object reads as zero.
#pragma once

#include "os/extent.h"
#include "report/report.h"

namespace cling {

// From this size on, wiping gives the pages back and does not write to them.
inline constexpr size_t kSmallestWipeByDiscard = 256 * kKiB;

// Makes private memory read as zero.
void wipe(Extent extent);

// The same without giving pages back. It leaves pages of zeroes alone: they may be untouched.
void wipe_sparsely(Extent extent);

// The end of `bytes` if there is none.
uintptr_t first_nonzero(Extent bytes);

// For memory that was wiped and is about to be handed out: reports a write-after-free unless it is
// still zero. An object that is wiped by discarding is only wiped again, because reading it would
// fault in pages that the program may never touch.
void check_wiped(const report::Object& object);

}  // namespace cling
