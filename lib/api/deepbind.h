// A library opened with RTLD_DEEPBIND searches its own dependencies first. It finds libc's malloc
// before Cling's, and the two heaps then free each other's objects.

#pragma once

namespace cling {

// Points libc's dynamic symbols for the malloc family at the runtime's. dlopen is not interposed,
// so it still sees its real caller, and every other symbol binds as before.
void redirect_libc_symbols();

}  // namespace cling
