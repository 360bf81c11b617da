// LLVM's libunwind, which is linked in privately: see cmake/Unwinder.cmake.
#pragma once

#include <cstddef>
#include <cstdint>

// Sizes the context and the cursor for this processor alone, which saves 2.5 KiB of stack.
#define _LIBUNWIND_IS_NATIVE_ONLY

#pragma GCC visibility push(hidden)
#include <libunwind.h>
#pragma GCC visibility pop
