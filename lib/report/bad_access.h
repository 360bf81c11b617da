// Reads and writes outside an object's bounds or after its end of life.
#pragma once

#include <cstdint>

#include "os/signals.h"
#include "report/report.h"

namespace cling::report {

// heap-overflow, found later: the byte at `address`, outside `object`, has changed.
[[noreturn, gnu::cold]] void damaged_canary(uintptr_t address, const Object& object);

// heap-overflow, as it happens: `access` hit a guard page before or after `nearest`.
[[noreturn, gnu::cold]] void guard_page_access(const Access& access, const Object& nearest,
                                               const History& history = {});
// The same, with no object near.
[[noreturn, gnu::cold]] void guard_page_access(const Access& access);

// use-after-free, as it happens: `access` hit `object`, or the pages that it had.
[[noreturn, gnu::cold]] void use_after_free(const Access& access, const Object& object,
                                            const History& history = {});

// write-after-free, found later: the byte at `address` changed while `object` was free.
[[noreturn, gnu::cold]] void write_after_free(uintptr_t address, const Object& object);

// uninitialised-pointer: `instruction` used `pointer`, or with zero, free or realloc was given it.
[[noreturn, gnu::cold]] void uninitialised_pointer(uintptr_t pointer, uintptr_t instruction = 0);

// The same, for a caller that has made it safe to go on. They return under halt_on_error=0.
namespace survivable {
// The same damage could have come from `suspect`.
[[gnu::cold]] void damaged_canary(uintptr_t address, const Object& object,
                                  const History& history = {},
                                  const std::optional<Object>& suspect = {});
[[gnu::cold]] void guard_page_access(const Access& access, const Object& nearest,
                                     const History& history);
[[gnu::cold]] void use_after_free(const Access& access, const Object& object,
                                  const History& history);
}  // namespace survivable

}  // namespace cling::report
