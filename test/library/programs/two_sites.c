// Prints whether a site takes over the addresses that another has freed, for two sites that call
// malloc themselves and for two behind one wrapper.
#include <stdio.h>
#include <stdlib.h>

#ifdef DEFAULTS
const char* cling_default_options(void) { return DEFAULTS; }
#endif

enum { kCount = 4096 };
static void* volatile objects[2][kCount];

__attribute__((noinline)) static void* wrapper(size_t size) {
  void* p = malloc(size);
  if (!p) abort();
  return p;
}

static const char* compare_sites(void) {
  for (int i = 0; i < kCount; i++)
    for (int j = 0; j < kCount; j++)
      if (objects[0][i] == objects[1][j]) return "shared";
  return "apart";
}

#define WAVE(site, call)                                      \
  for (int i = 0; i < kCount; i++) objects[site][i] = (call); \
  for (int i = 0; i < kCount; i++) free(objects[site][i])

int main(void) {
  WAVE(0, malloc(48));
  WAVE(1, malloc(48));
  const char* direct = compare_sites();
  WAVE(0, wrapper(48));
  WAVE(1, wrapper(48));
  printf("%s %s\n", direct, compare_sites());
  return EXIT_SUCCESS;
}
