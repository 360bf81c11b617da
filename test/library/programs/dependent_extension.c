// An extension that is linked against libcling.so, for a host that is not.
#include <stdio.h>
#include <stdlib.h>

#include "cling.h"

void run_extension(void) {
  // The host's malloc is glibc's, and stays so.
  free(malloc(100));
  puts(cling_mode());
}
