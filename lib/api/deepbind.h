// A library opened with RTLD_DEEPBIND searches its own dependencies first. It finds libc's malloc
// before Cling's, or jemalloc's, and the two heaps then free each other's objects.

#pragma once

namespace cling {

// Points the dynamic symbols of libc, and of a jemalloc or tcmalloc that is loaded, at the
// runtime's functions. dlopen is not interposed, so it still sees its real caller, and every other
// symbol binds as before.
void redirect_allocator_symbols();

// Whether a module other than ours defines the functions of jemalloc or tcmalloc.
bool is_other_allocator_loaded();

}  // namespace cling
