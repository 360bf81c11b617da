// usage: enter [NAME=VALUE]... -- PROGRAM [ARGUMENT]...

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char** argv) {
  clearenv();
  int index = 1;
  while (index < argc && strcmp(argv[index], "--") != 0) putenv(argv[index++]);
  execvp(argv[index + 1], &argv[index + 1]);
  perror(argv[index + 1]);
  return 127;
}
