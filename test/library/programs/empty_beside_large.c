// Under sites=none the two calls share a site, whose first size takes no slot.
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

enum { kLarge = 1 << 20 };

int main(void) {
  int short_objects = 0;
  for (int round = 0; round < 100; round++) {
    void* large = malloc(kLarge);
    short_objects += malloc_usable_size(large) < kLarge;
    free(large);
    free(malloc(0));  // NOLINT(clang-analyzer-optin.portability.UnixAPI)
  }
  printf("%d\n", short_objects);
  return 0;
}
