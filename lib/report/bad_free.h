// Errors in the pointer given to free, realloc or malloc_usable_size.
#pragma once

#include <cstdint>
#include <optional>

#include "report/report.h"

namespace cling {

// The call that was given the pointer.
enum class Operation : uint8_t { kFree, kRealloc, kUsableSize };

namespace report {

// Reports an address that is not the start of a live object, as foreign, interior or freed.
// `holder` is the object, live or not, whose place the address is in, as the mode sees it.
[[noreturn, gnu::cold]] void bad_pointer(Operation operation, uintptr_t address,
                                         const std::optional<Object>& holder,
                                         const History& history = {});

// The same for the start of an object that was freed before, or never handed out.
[[noreturn, gnu::cold]] void double_free(Operation operation, const Object& object);

// A sized delete or free that states other figures than the object was asked for with.
[[noreturn, gnu::cold]] void wrong_size(const Object& object, size_t stated);
[[noreturn, gnu::cold]] void wrong_alignment(const Object& object, size_t asked, size_t stated);

// "RELEASER of the OBJECT, which DIFFERENCE". Returns under halt_on_error=0.
[[gnu::cold]] void mismatched_free(std::string_view releaser, const Object& object,
                                   Sentence difference, const History& history);

// Returns under halt_on_error=0.
namespace survivable {
[[gnu::cold]] void bad_pointer(Operation operation, uintptr_t address,
                               const std::optional<Object>& holder, const History& history = {});
}  // namespace survivable

}  // namespace report
}  // namespace cling
