// Errors in the pointer given to free, realloc or malloc_usable_size.
#pragma once

#include <cstdint>

#include "report/report.h"

namespace cling {

// The call that was given the pointer.
enum class Operation : uint8_t { kFree, kRealloc, kUsableSize };

namespace report {

// The object is not in use: it was freed before, or never handed out.
[[noreturn, gnu::cold]] void double_free(Operation operation, const Object& object,
                                         const History& history = {});

// `address` lies within or just after `object`, and not at its start.
[[noreturn, gnu::cold]] void interior_free(Operation operation, uintptr_t address,
                                           const Object& object);

// `address` is not in the heap.
[[noreturn, gnu::cold]] void foreign_free(Operation operation, uintptr_t address);

}  // namespace report
}  // namespace cling
