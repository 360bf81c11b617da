// From A64 code to effects: see site/effect_reader.h.
#pragma once

#include <cstdint>
#include <optional>

#include "site/code_reader.h"
#include "site/effect.h"

namespace cling::site {

inline constexpr size_t kInstructionAlignment = 4;

// An instruction with several effects, such as `ldp`, has one at each of its first bytes. Their
// lengths add up to four.
std::optional<Effect> effect_at(CodeReader& code, uintptr_t address);

// Clang outlines at -Oz. A short function that is straight code counts too.
inline constexpr bool kHasOutlinedCode = true;
bool is_outlined(CodeReader& code, uintptr_t function);
bool has_outlined_frame(CodeReader& code, uintptr_t function);

// GCC leaves values in any register that a callee of the same file does not write.
RegisterSet kept_across(CodeReader& code, const Effect& call, uintptr_t end);

}  // namespace cling::site
