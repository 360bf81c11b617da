// Names no symbol of Cling's, so that a linker has every reason to drop the library.

#include <stdio.h>
#include <sys/prctl.h>

int main(void) {
  // Where Yama restricts debuggers, a process must opt in to `cling-run --check`.
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  puts("ready");
  fflush(stdout);
  return getchar() != EOF;
}
