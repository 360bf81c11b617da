// Questions about the machine code around a return address. Each processor answers them in a
// folder of its own. None takes a lock, allocates or reads an unreadable page.
#pragma once

#include <cstddef>
#include <optional>

#include "site/code_reader.h"
#include "site/frame.h"
#include "site/site.h"

namespace cling::site {

// Whether the call visibly passes `size` as a constant: in `argument` of an allocation function,
// or, without one, in any argument of a wrapper, which may add a small header.
bool passes_constant_size(CodeReader& reader, uintptr_t return_address, size_t size,
                          std::optional<SizeArgument> argument);

// Whether the function can return the pointer that the call gave it, perhaps with an offset.
bool returns_pointer(CodeReader& code, uintptr_t return_address);

// From the unwind information. `frame` is live on this thread's stack.
FrameRule learn_frame_rule(CodeReader& code, Frame frame);

}  // namespace cling::site
