// Runs a program, and writes its time and memory to a file as JSON.
//
// The harness cannot do this itself: a child's peak RSS starts at that of the process that forks
// it.

#include <err.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <string>

namespace {

constexpr int kSampleMilliseconds = 5;

// Returns 0 once the process has given up its memory.
long read_kib(pid_t pid, const char* file, const std::string& field) {
  std::ifstream stream("/proc/" + std::to_string(pid) + "/" + file);
  for (std::string line; std::getline(stream, line);)
    if (line.starts_with(field)) return std::stol(line.substr(field.size()));
  return 0;
}

struct Peaks {
  long page_tables = 0;
  long address_space = 0;
  long pss = 0;
};

Peaks sample_until_exit(pid_t pid, bool with_pss) {
  pollfd exited = {static_cast<int>(syscall(SYS_pidfd_open, pid, 0)), POLLIN, 0};
  if (exited.fd < 0) err(EXIT_FAILURE, "pidfd_open");
  Peaks peaks;
  while (poll(&exited, 1, kSampleMilliseconds) == 0) {
    peaks.page_tables = std::max(peaks.page_tables, read_kib(pid, "status", "VmPTE:"));
    peaks.address_space = std::max(peaks.address_space, read_kib(pid, "status", "VmPeak:"));
    if (with_pss) peaks.pss = std::max(peaks.pss, read_kib(pid, "smaps_rollup", "Pss:"));
  }
  return peaks;
}

pid_t start(char** arguments) {
  pid_t pid = fork();
  if (pid < 0) err(EXIT_FAILURE, "fork");
  if (pid > 0) return pid;
  for (; *arguments && std::strchr(*arguments, '='); arguments++) putenv(*arguments);
  if (!*arguments) errx(EXIT_FAILURE, "no program is given");
  execvp(arguments[0], arguments);
  err(EXIT_FAILURE, "%s", arguments[0]);
}

double seconds(timeval time) { return time.tv_sec + time.tv_usec / 1e6; }
double mib(long kib) { return kib / 1024.0; }

}  // namespace

int main(int argc, char** argv) {
  bool with_pss = argc > 1 && std::strcmp(argv[1], "--pss") == 0;
  if (argc < 3 + with_pss) errx(2, "usage: measure [--pss] FILE [NAME=VALUE]... PROGRAM [ARG]...");
  const char* path = argv[1 + with_pss];

  auto begin = std::chrono::steady_clock::now();
  pid_t pid = start(argv + 2 + with_pss);
  Peaks peaks = sample_until_exit(pid, with_pss);
  int status;
  rusage usage;
  if (wait4(pid, &status, 0, &usage) != pid) err(EXIT_FAILURE, "wait4");
  std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - begin;

  std::ofstream out(path);
  out << "{\"time\": " << elapsed.count()
      << ", \"cpu\": " << seconds(usage.ru_utime) + seconds(usage.ru_stime)
      << ", \"faults\": " << usage.ru_minflt << ", \"rss\": " << mib(usage.ru_maxrss)
      << ", \"page_tables\": " << mib(peaks.page_tables)
      << ", \"address_space\": " << mib(peaks.address_space);
  if (with_pss) out << ", \"pss\": " << mib(peaks.pss + peaks.page_tables);
  if (!(out << "}\n").flush()) err(EXIT_FAILURE, "%s", path);
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
