// Opens a library, calls its `main`, and closes it.
#include <dlfcn.h>
#include <stddef.h>

int main(int count, char** words) {
  void* library = dlopen(words[1], RTLD_NOW);
  if (library == NULL) return 1;
  return ((int (*)(void))dlsym(library, "main"))() || dlclose(library);
}
