#pragma once

#include <cstddef>
#include <new>

#include "api/own_functions.h"

namespace cling {

inline bool has_own_single_new() {
  return is_same_function(cling_own_new, static_cast<void* (*)(size_t)>(operator new));
}

// Whether this is the address of one of our own throwing or nothrow forms of operator new, and
// every form that it is defined by is ours too. If not, the program's replacement must be called.
bool is_own_new(const void* function);

// The eight by which the standard defines the others: plain and aligned, for objects and arrays.
bool has_own_basic_operators();

// For the start of the runtime, once the mode is known.
void start_operators();

}  // namespace cling
