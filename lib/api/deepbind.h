// A library opened with RTLD_DEEPBIND searches its own dependencies first. It finds libc's malloc
// before Cling's, or jemalloc's, and the two heaps then free each other's objects.

#pragma once

#include <cstddef>
#include <cstdint>

#include "support/dynamic_symbols.h"
#include "support/relaxed.h"

namespace cling {

namespace detail {
// The loader's addresses. The size is zero once it has allocated.
extern constinit uintptr_t loader_start;
extern constinit Relaxed<size_t> loader_size;
void on_loader_allocation();
}  // namespace detail

// Call it as the runtime starts.
void watch_loader();

// Must see the first allocation from each return address. The loader allocates before it adds a
// module, before it gives out a handle and before a second thread starts.
inline void note_allocation_from(uintptr_t address) {
  if (address - detail::loader_start < detail::loader_size) [[unlikely]]
    detail::on_loader_allocation();
}

// Points the dynamic symbols of libc, and of a jemalloc or tcmalloc that is loaded, at the
// runtime's functions. dlopen is not interposed, so it still sees its real caller, and every other
// symbol binds as before.
//
// That copies the pages of libc's table, so it waits for the loader's first allocation unless
// something could read the table sooner.
void redirect_allocator_symbols();

// Whether a module other than ours defines the functions of jemalloc or tcmalloc.
bool is_other_allocator(const DynamicSymbols& module);
bool is_other_allocator_loaded();

}  // namespace cling
