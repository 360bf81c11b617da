// For a process whose malloc is not ours. See runtime.h.
#pragma once

#include <cstddef>

#include "api/order.h"
#include "api/runtime.h"

namespace cling {

bool must_bypass(Bypass bypass);

// Whether `object` may be from the process's malloc, and not from us.
bool is_foreign_slowly(const void* object);
inline bool is_foreign(const void* object) {
  return !is_known_to_be_process_malloc() && is_foreign_slowly(object);
}

// These call the process's functions.
void* allocate_bypassed(Order order);
void* reallocate_foreign(void* object, size_t size);
void release_foreign(void* object);
size_t foreign_size(const void* object);

}  // namespace cling
