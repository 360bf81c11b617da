// The file of the option `suppressions`, in the format of LeakSanitizer.
#pragma once

#include <array>
#include <string_view>

#include "report/record.h"

namespace cling::report {

// The errors that a process can go on from, and leaks. Only these can be suppressed.
inline constexpr auto kSurvivableKinds = std::array<std::string_view, 6>{
    "use-after-free", "double-free", "invalid-free", "mismatched-free", "heap-overflow", kLeak};

namespace suppressions {

// For start-up. It ends the process if the file is not sound.
void load();

bool has_kind(std::string_view kind);
bool has_errors();

// Whether a pattern matches a function, a source file or a module of the record. It needs a
// workspace, and may run a symbolizer.
bool apply_to(const Record& record);

// Says so, once, if a record was let through for want of a symbolizer.
void warn_if_unjudged();

}  // namespace suppressions
}  // namespace cling::report
