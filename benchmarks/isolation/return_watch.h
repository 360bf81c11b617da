// Sees which functions really return a new object, as a check on Cling's reading of their code.
//
// This is the paper's probe: it redirects a return address. It serves one thread of a program that
// throws no exception, and is no part of the allocator.
#pragma once

#include <cstddef>

#include "site/frame.h"

// Follows `object` outward from `frame`, and raises `count` to the number of functions in a row
// that return a pointer into it.
void watch_returns(cling::Frame frame, cling::Extent object, size_t& count);

// Puts the stack back as it was. Call it before each unwinding. A function that allocates again
// before it returns therefore does not count.
void end_watch();
