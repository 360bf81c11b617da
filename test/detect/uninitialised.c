// Uses a pointer that was never set. `uninitialised SHAPE SIZE` takes it from the end of an object.
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static volatile long sink;
static size_t size;

static char** last_word(char* object) { return (char**)(object + size) - 1; }

// Other faults stay the program's, even with the pattern in a register.
static void fault_otherwise(const char* unset) {
  signal(SIGSEGV, _exit);
  volatile char* wild = (char*)(UINTPTR_MAX / 3);
  __asm__ volatile("" : : "r"(unset));
  sink = *wild + (long)unset;
}

// NOLINTBEGIN(clang-analyzer-*)
int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const char* shape = argv[1];
  size = strtoul(argv[2], NULL, 10);
  char* object = NULL;
  // The last is past its site's first objects, and lies where others have been.
  for (int i = 0; i < (strcmp(shape, "reused") == 0 ? 200 : 1); i++) {
    if (object != NULL) free(memset(object, 0, size));
    object = malloc(size);
  }
  if (strcmp(shape, "grown") == 0) object = realloc(calloc(1, size - 8), size);
  if (strcmp(shape, "zeroed") == 0) return *last_word(calloc(1, size)) != NULL;

  char** unset = last_word(object);
  if (strcmp(shape, "other") == 0) fault_otherwise(*unset);
  if (strcmp(shape, "write") == 0) (*unset)[1000] = 1;
  if (strcmp(shape, "call") == 0) (*(void (**)(void))unset)();
  if (strcmp(shape, "string") == 0) sink = (long)strlen(*unset);
  if (strcmp(shape, "free") == 0) free(*unset);
  if (strstr("read reused grown", shape) != NULL) sink = (unsigned char)**unset;
  return 0;
}
// NOLINTEND(clang-analyzer-*)
