// Allocates and frees one object again and again, directly or through a wrapper.
#include <stdlib.h>
#include <string.h>

static void* volatile object;
static volatile size_t size = 48;

__attribute__((noinline)) static void* wrapper(size_t bytes) {
  void* p = malloc(bytes);
  if (!p) abort();
  return p;
}

// The first object stays live, as most objects in a real program have live neighbours.
int main(int argc, char** argv) {
  if (argc != 3) return EXIT_FAILURE;
  int wrapped = strcmp(argv[1], "wrapped") == 0;
  for (long i = 0, count = strtol(argv[2], NULL, 10); i < count; i++) {
    object = wrapped ? wrapper(size) : malloc(48);
    if (i > 0) free(object);
  }
  return EXIT_SUCCESS;
}
