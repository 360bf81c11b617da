// A library of look_up.c's. It comes after Cling in the search order, and starts before it.

#define _GNU_SOURCE
#include <dlfcn.h>

#ifdef WAY_next
void* find_next_malloc(void) {
  // A tail call would make the program the caller.
  void* volatile found = dlsym(RTLD_NEXT, "malloc");
  return found;
}
#else
static void* handle;
__attribute__((constructor)) static void open_libc(void) { handle = dlopen("libc.so.6", RTLD_NOW); }
void* handle_from_constructor(void) { return handle; }
#endif
