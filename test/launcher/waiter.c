// Prints a line and waits for the end of its input. It first opens the library that
// `open LIBRARY` names, or maps the file that `map FILE` names.

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

static int map(const char* path) {
  int file = open(path, O_RDONLY);
  return mmap(NULL, lseek(file, 0, SEEK_END), PROT_READ, MAP_PRIVATE, file, 0) != MAP_FAILED;
}

int main(int argc, char** argv) {
  // Where Yama restricts debuggers, a process must opt in to `cling-run --check`.
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  if (argc == 3 && strcmp(argv[1], "open") == 0 && !dlopen(argv[2], RTLD_NOW)) return 1;
  if (argc == 3 && strcmp(argv[1], "map") == 0 && !map(argv[2])) return 1;

  // At a fixed address, this gives the executable a symbol for malloc that is no definition.
  void* (*volatile allocate)(size_t) = malloc;
  free(allocate(1));

  puts("ready");
  fflush(stdout);
  return getchar() != EOF;
}
