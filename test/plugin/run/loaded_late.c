// A program without Cling opens a library that was built with the plugin, and frees its objects.
// RUN: %cc -O2 -shared -fPIC %S/../inputs/other_file.c %link -o %t.so
// RUN: %plain_cc %s -o %t && %t %t.so
//
// With Cling, the library finds its old pool each time that it is opened.
// RUN: %plain_cc %s -Wl,--no-as-needed %link -o %t && %t %t.so
#include <dlfcn.h>

#include "../inputs/pools.h"

static const char* path;

static void* node_from_library(int which) {
  static void* library;
  static int opened_for;
  if (library != NULL && opened_for != which) {
    EXPECT(dlclose(library) == 0);
    library = NULL;
  }
  if (library == NULL) library = dlopen(path, RTLD_NOW);
  EXPECT(library != NULL);
  opened_for = which;
  return ((Maker)dlsym(library, "other_node"))(which);
}

int main(int count, char** words) {
  path = words[1];
  EXPECT(share_pool(node_from_library, node_from_library));
  return 0;
}
