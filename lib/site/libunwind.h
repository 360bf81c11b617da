// LLVM's libunwind, which is linked in privately: see cmake/Unwinder.cmake.
#pragma once

#include <cstddef>
#include <cstdint>

#pragma GCC visibility push(hidden)
#include <libunwind.h>
#pragma GCC visibility pop
