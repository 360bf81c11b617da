// Decides how many free pages the process keeps. A freed page cannot serve another site, so keeping
// it saves a fault only if its own site comes back. Any thread may call these, and none takes a
// lock: threads that race give back a little too much or too little.
#pragma once

#include <cstddef>
#include <cstdint>

#include "heap/bucket.h"

namespace cling::heap::retention {

// A clock that counts the pages that the heap takes from the kernel. It wraps round.
using Stamp = uint32_t;
Stamp now();
// A stamp that is younger than this is as good as new. Each period moves the clock on by as much.
inline constexpr Stamp kMoment = 8;
inline bool is_no_later(Stamp stamp, Stamp cutoff) {
  const Stamp present = now();
  return present - stamp >= present - cutoff;
}

// The heap takes pages: `bytes` of the bucket count as resident, unless more already do.
void note_use(Bucket& bucket, size_t bytes);
// The same for a page of starter runs that had gone back.
void note_refault(size_t bytes);
// Pages that a range has given up stay in the process.
void note_kept(size_t bytes);
void note_return(size_t bytes);
// For the hot buckets that no thread's budget covers.
void add_hot(size_t bytes);
void remove_hot(size_t bytes);

// What may have pages, touched or not.
size_t resident_bytes();
// Whether the pools hold so little that giving pages back early would gain next to nothing.
bool is_heap_tiny();

// True once for each time that either of the next two has become more than zero.
bool take_alarm();
// How far the rest of the heap is above its peak. Spares that are stale should make up for that,
// and then the peak is set anew.
size_t bytes_above_peak();
size_t excess_hot_bytes();
// A spare is stale if its stamp is no later than this.
Stamp stale_cutoff();
void reset_peak();

// Ends a period of about a second. Spares that are no later than the result went unused in it.
Stamp end_period();
uint32_t period();
// Hot buckets have gone for that reason.
void note_expiry(size_t bytes);

}  // namespace cling::heap::retention
