#include <sys/prctl.h>

#include <cstdio>

int main() {
  // Where Yama restricts debuggers, a process must opt in to `cling-run --check`.
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  int* volatile number = new int(1);
  delete number;
  std::puts("ready");
  std::fflush(stdout);
  return std::getchar() != EOF;
}
