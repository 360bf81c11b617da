// Passes objects both ways between itself and a plugin that it opens with RTLD_DEEPBIND.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char* owner(void) { return "host"; }

int main(int argc, char** argv) {
  int binding = argc > 1 && strcmp(argv[1], "lazy") == 0 ? RTLD_LAZY : RTLD_NOW;
  // By bare name: the search uses the run path of dlopen's caller, which an interposer would hide.
  void* plugin = dlopen("liblauncher_deep_plugin.so", binding | RTLD_DEEPBIND);
  if (!plugin) return puts(dlerror()), 1;
  const char* (*ask_owner)(void) = dlsym(plugin, "ask_owner");
  void* (*grow)(void*, size_t) = dlsym(plugin, "grow");
  void (*release)(void*) = dlsym(plugin, "release");
  size_t (*size_of)(void*) = dlsym(plugin, "size_of");
  void (*allocate_each_way)(void**, size_t) = dlsym(plugin, "allocate_each_way");

  char* text = grow(strdup("kept"), 100000);
  printf("%s %s", ask_owner(), text);
  release(text);

  void* objects[16];
  allocate_each_way(objects, 128);
  int agreed = 0;
  for (void** object = objects; *object; ++object) {
    agreed += size_of(*object) == malloc_usable_size(*object);
    free(*object);
  }
  printf(" %d\n", agreed);
  return dlclose(plugin);
}
