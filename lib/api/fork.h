#pragma once

#include "support/dynamic_symbols.h"

namespace cling {

// Has every fork leave the child a heap that works. Call it once, as the runtime starts.
void register_fork_handlers();

// A fork must take the allocator's locks after all others, as it takes those of libc's own malloc:
// a thread that holds one of the others may be about to allocate. But libc takes some after the
// last fork handler, so ours must see to it that no such thread is left waiting. Each C library's
// folder does that with these.
namespace libc_fork {

using Handler = void (*)();

struct Handlers {
  Handler prepare;
  Handler parent;
  Handler child;
};

void register_handlers(Handlers handlers);

// Set while libc may move its list of handlers. From 2.36, glibc's fork reads an entry of that
// after it has let go of the lock, so the old copy must stay as it is. All of them make twice the
// last.
inline constinit thread_local bool is_registering = false;

void keep_lock_holders_out();
// Does nothing without the call above.
void let_lock_holders_in(bool is_child);

// For callers that find libc's functions before ours. Its symbol table must be writable.
void gate_functions(const DynamicSymbols& libc);

}  // namespace libc_fork
}  // namespace cling
