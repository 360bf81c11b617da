// Runs one workload. harness/footprint.py has the usual numbers.

#include <err.h>
#include <unistd.h>

#include "workload.h"

int main(int argc, char** argv) {
  if (argc < 2) errx(2, "usage: footprint SHAPE [NAME=NUMBER]...");
  std::string line;
  for (int i = 1; i < argc; i++) line.append(argv[i]).append(" ");
  run_workload(line);
  // The last sample of memory falls in this pause.
  usleep(50'000);
}
