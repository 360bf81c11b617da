// Runs a program as on a kernel before 6.13.
#include <unistd.h>

#include "guard/old_kernel.h"

int main(int argc, char** argv) {
  if (argc > 1 && refuse_guard_regions()) execv(argv[1], argv + 1);
  return 126;
}
