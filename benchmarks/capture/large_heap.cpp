// Fills a heap with objects of 16 to 64 bytes, and times a command that captures it.
//
//   large_heap GIB COMMAND...     The command gets `--pid PID` after its arguments.

#include <spawn.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

namespace {

double seconds_in(timeval time) {
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
}

template <size_t kSize>
[[gnu::noinline]] void allocate() {
  auto* object = static_cast<volatile char*>(std::malloc(kSize));
  if (object == nullptr) std::abort();
  *object = 1;
}

}  // namespace

int main(int argc, char** argv) {
  const double gibibytes = argc > 2 ? std::strtod(argv[1], nullptr) : 0;
  if (gibibytes <= 0) {
    std::fputs("usage: large_heap GIB COMMAND...\n", stderr);
    return 2;
  }
  const auto rounds = static_cast<size_t>(gibibytes * (1 << 30) / (16 + 32 + 48 + 64));
  for (size_t round = 0; round < rounds; ++round) {
    allocate<16>();
    allocate<32>();
    allocate<48>();
    allocate<64>();
  }
  std::printf("%zu objects\n", 4 * rounds);

  // Where Yama restricts debuggers, a process must opt in.
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  std::string flag = "--pid";
  std::string pid = std::to_string(getpid());
  std::vector<char*> command(argv + 2, argv + argc);
  command.insert(command.end(), {flag.data(), pid.data(), nullptr});
  for (int run = 0; run < 3; ++run) {
    const auto start = std::chrono::steady_clock::now();
    pid_t child = 0;
    int status = 0;
    rusage usage{};
    if (posix_spawnp(&child, command[0], nullptr, nullptr, command.data(), environ) != 0 ||
        wait4(child, &status, 0, &usage) < 0 || status != 0) {
      std::fprintf(stderr, "%s failed\n", command[0]);
      return 1;
    }
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    std::printf("%.2f s, %.2f s of processor time\n", elapsed.count(),
                seconds_in(usage.ru_utime) + seconds_in(usage.ru_stime));
  }
}
