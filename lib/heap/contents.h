// Zeroing and moving big objects without giving pages to parts that the program leaves untouched.
#pragma once

#include <cstddef>

#include "os/extent.h"

namespace cling::heap {

bool is_zero(Extent bytes);

// Whether a few sampled pages all hold data. For memory that no other thread may be using.
bool looks_filled(Extent object);

// Zeroes the first `size` bytes of a range that has been used before.
void zero_again(Extent range, size_t size, bool has_pages);

// Copies from an object that is about to be freed, and may lose its contents meanwhile.
void move_contents(void* target, void* source, size_t size);

}  // namespace cling::heap
