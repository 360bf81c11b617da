#pragma once

#include "heap/bin.h"

namespace cling::heap {

// A bin starts with small runs in shared blocks, because most pools hold a handful of objects.
// It goes on to whole blocks, and to larger buckets as it grows. Both give null if there is none.
Bucket* make_starter_for(Bin& bin);
Bucket* make_bucket_for(Bin& bin);
// A range without pages for at least `size` bytes, or null.
Bucket* make_range_for(const Bin& bin, size_t size, size_t alignment);

// Whether the bin moves between its starter runs so often that a whole bucket would pay.
inline bool has_outgrown_starters(const Bin& bin) { return bin.starter_refills >= 64; }

}  // namespace cling::heap
