#pragma once

#include "api/dynamic_symbols.h"

namespace cling {

// Has every fork leave the child a heap that works. Call it once, as the runtime starts.
void register_fork_handlers();

// For callers that find libc's functions before ours. Its symbol table must be writable.
void gate_libc_functions(const DynamicSymbols& libc);

}  // namespace cling
