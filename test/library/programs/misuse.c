// Prints the address that it is about to misuse, and then misuses it in the named way.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NAMED __attribute__((noinline))

static char* volatile session;
static char global[64];

NAMED void* checked_malloc(size_t size) {
  void* p = malloc(size);
  if (!p) abort();
  return p;
}

NAMED void open_session(void) { session = checked_malloc(48); }

NAMED void close_session(char* pointer, int by_realloc) {
  dprintf(1, "%p\n", (void*)pointer);
  if (by_realloc)
    session = realloc(pointer, 500);
  else
    free(pointer);
  dprintf(1, "survived\n");
}

int main(int argc, char** argv) {
  if (argc != 2) return EXIT_FAILURE;
  open_session();
  char* pointer = session;
  if (strcmp(argv[1], "interior") == 0)
    pointer += 16;
  else if (strcmp(argv[1], "foreign") == 0)
    pointer = global;
  else
    free(session);
  close_session(pointer, strcmp(argv[1], "realloc") == 0);
  return EXIT_SUCCESS;
}
