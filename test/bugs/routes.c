// routes ROUTE: overflows an object by one byte, through memcpy as reached by that route.
// With -DLIBRARY it is a library of that program's, and with -DINTERPOSER it defines memcpy.
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef void* Copy(void*, const void*, size_t);

#ifdef INTERPOSER
static int copies;

void* memcpy(void* target, const void* source, size_t size) {
  ++copies;
  return ((Copy*)dlsym(RTLD_NEXT, "memcpy"))(target, source, size);
}

int count_copies(void) { return copies; }
#endif

#ifdef LIBRARY
Copy* library_variable = memcpy;
Copy* const library_constant = memcpy;

Copy* address_in_library(void) { return memcpy; }
void* copy_in_library(void* target, const void* source, size_t size) {
  return memcpy(target, source, size);
}

// A slot that is bound before the runtime's constructor runs, even with lazy binding.
__attribute__((constructor)) static void copy_early(void) {
  char byte = 0;
  memcpy(&byte, "", 1);
}
#endif

#ifdef PROGRAM
extern Copy* library_variable;
extern Copy* const library_constant;
Copy* address_in_library(void);
Copy copy_in_library;
__attribute__((weak)) int count_copies(void);

Copy* variable = memcpy;
Copy* const constant = memcpy;

static char* object;

static void* copy_directly(void* target, const void* source, size_t size) {
  return memcpy(target, source, size);
}

static void copy_in_handler(int number) {
  (void)number;
  memcpy(object, "0123456789", 11);
}

static Copy* load(Copy* const* from) { return *(Copy* const volatile*)from; }

static Copy* find_route(const char* name, const char* plugin) {
  if (strcmp(name, "variable") == 0) return variable;
  if (strcmp(name, "constant") == 0) return load(&constant);
  if (strcmp(name, "copied_variable") == 0) return library_variable;
  if (strcmp(name, "library") == 0) return copy_in_library;
  if (strcmp(name, "dlsym") == 0) return (Copy*)dlsym(RTLD_DEFAULT, "memcpy");
  if (strcmp(name, "plugin") == 0)
    return (Copy*)dlsym(dlopen(plugin, RTLD_LAZY | RTLD_DEEPBIND), "copy_in_library");
  return copy_directly;
}

static int are_addresses_equal(void) {
  Copy* const all[] = {variable,         load(&constant),      library_variable,
                       library_constant, address_in_library(), dlsym(RTLD_DEFAULT, "memcpy")};
  for (size_t index = 0; index < sizeof all / sizeof *all; ++index)
    if (all[index] != memcpy) return 0;
  return 1;
}

int main(int argc, char** argv) {
  (void)argc;
  const char* route = argv[1];
  object = malloc(10);
  if (strcmp(route, "compare") == 0) return !are_addresses_equal();
  if (strcmp(route, "write_constant") == 0) *(Copy* volatile*)&constant = NULL;
  if (strcmp(route, "count") == 0) {
    const int before = count_copies();
    memcpy(object, "", 1);
    return count_copies() != before + 1;
  }
  if (strcmp(route, "handler") == 0) {
    signal(SIGUSR1, copy_in_handler);
    raise(SIGUSR1);
    _exit(EXIT_SUCCESS);
  }
  find_route(route, argv[2])(object, "0123456789", 11);
  _exit(EXIT_SUCCESS);
}
#endif
