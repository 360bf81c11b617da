// The quarantine mode: a freed address is not used again while any pointer to it remains.
#pragma once

#include "modes/mode.h"

namespace cling::quarantine {

Mode& start();

// For a mode that stands in front of it, and has checked that the object is live. For the first it
// must read as zero. The second wipes it, and it had `size` bytes.
void retire_wiped(heap::Slot slot);
void retire_range(heap::Bucket& range, size_t size, bool must_revoke);

// Whether an access to the bucket faults because all of its objects are freed. Takes no lock.
bool is_revoked(const heap::Bucket& bucket);

}  // namespace cling::quarantine
