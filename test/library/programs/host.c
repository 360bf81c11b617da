// A C program that loads an extension, calls it from a thread, and unloads it before the thread
// ends.
#include <dlfcn.h>
#include <err.h>
#include <pthread.h>
#include <stdlib.h>

static void* load_and_run(void* path) {
  void* extension = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!extension) errx(EXIT_FAILURE, "%s", dlerror());
  ((void (*)(void))dlsym(extension, "run_extension"))();
  dlclose(extension);
  return NULL;
}

int main(int argc, char** argv) {
  for (int i = 1; i < argc; i++) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, load_and_run, argv[i]) != 0) return EXIT_FAILURE;
    pthread_join(thread, NULL);
  }
  return EXIT_SUCCESS;
}
