// Questions about the machine code around a return address. The searches are shared, and
// each processor decodes in a folder of its own. None takes a lock, allocates, or reads the stack
// or an unreadable page.
#pragma once

#include <cstddef>
#include <cstdint>

#include "site/argument_flow.h"
#include "site/code_reader.h"
#include "site/frame.h"
#include "site/site.h"

namespace cling::site {

// Whether the bytes before `address` can be a call instruction. True if they cannot be read.
bool follows_call(CodeReader& code, uintptr_t address);

// Whether the call to an allocation function visibly passes `size` as a constant.
bool passes_constant_size(CodeReader& reader, uintptr_t return_address, size_t size,
                          SizeArgument argument);
// The same for one of these arguments of a wrapper, which may add a small header.
bool passes_constant_size_in(CodeReader& reader, uintptr_t return_address, size_t size,
                             ArgumentSet arguments);

// Whether the function can return the pointer that the call gave it, perhaps with an offset. True
// also if some path cannot be followed to its end.
bool may_return_pointer(CodeReader& code, uintptr_t return_address);

// What the call's arguments are made of.
ArgumentFlow trace_arguments(CodeReader& code, uintptr_t return_address);

// The function that the call goes to, past any linkage table. Zero if a register names it.
uintptr_t find_callee(CodeReader& code, uintptr_t return_address);

// From the unwind tables, or else from the code.
FrameRule learn_frame_rule(CodeReader& code, uintptr_t return_address);

// Whether the compiler has moved the call out of several functions, into code that they all call.
bool is_outlined_call(CodeReader& code, uintptr_t return_address);

// False in the middle of a frame, as at the start of a function's cold part or of outlined code.
bool is_function_entry(CodeReader& code, uintptr_t address);

// Go's code has no unwind tables and a calling convention of its own, but keeps frame pointers.
bool is_go_code(uintptr_t return_address);

}  // namespace cling::site
