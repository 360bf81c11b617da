// Finds malloc in libc's own symbol table, in the way that the build chooses.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

void* find_next_malloc(void);
void* handle_from_constructor(void);

static void* look_up(void) {
#if defined(WAY_version)
  return dlvsym(RTLD_NEXT, "malloc", "GLIBC_2.2.5");
#elif defined(WAY_next)
  return find_next_malloc();
#elif defined(WAY_constructor)
  return dlsym(handle_from_constructor(), "malloc");
#else
  return dlsym(dlopen("libc.so.6", RTLD_NOW), "malloc");
#endif
}

int main(void) { puts(look_up() == (void*)malloc ? "the process's" : "another"); }
