// What the private copy of libunwind calls in place of the libc functions that are unsafe inside
// malloc. cmake/Unwinder.cmake makes the substitution.

#include <dlfcn.h>

#include <cstring>

extern "C" {

// dlsym erases a pending dlerror. libunwind uses it only to find this lock-free function.
void* cling_unwinder_dlsym(void* /*handle*/, const char* name) {
  if (std::strcmp(name, "_dl_find_object") != 0) return nullptr;
  return reinterpret_cast<void*>(&_dl_find_object);
}

// dl_iterate_phdr takes a loader lock, and knows no code that _dl_find_object does not.
// The read-write lock guards a cache of registered frames, which stays empty in this copy.
int cling_unwinder_nothing() { return 0; }

// A program's own getenv may allocate. libunwind uses it only to turn on its logging.
char* cling_unwinder_getenv(const char* /*name*/) { return nullptr; }
}
