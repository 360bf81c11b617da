// Runs a program, and writes its time and memory to a file as JSON.
//
// The harness cannot do this itself: a child's peak RSS starts at that of the process that forks
// it.

#include <err.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>
#include <string>
#include <string_view>

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using std::chrono::nanoseconds;

// Samples come often at first, for programs that end within milliseconds.
nanoseconds gap_after(nanoseconds age, nanoseconds longest) {
  return std::clamp<nanoseconds>(age / 2, 100us, longest);
}

// Returns 0 once the process has given up its memory.
long read_kib(pid_t pid, const char* file, const std::string& field) {
  std::ifstream stream("/proc/" + std::to_string(pid) + "/" + file);
  for (std::string line; std::getline(stream, line);)
    if (line.starts_with(field)) return std::stol(line.substr(field.size()));
  return 0;
}

// RSS leaves out the unmapped part of a huge page, which the kernel holds until it splits the page.
// Only the whole machine has a count of those, from Linux 6.12.
long partly_mapped_kib() {
  std::ifstream stream(
      "/sys/kernel/mm/transparent_hugepage/hugepages-2048kB/stats/nr_anon_partially_mapped");
  long count = 0;
  stream >> count;
  return count * 2048;
}

double mib(long kib) { return kib / 1024.0; }

// Memory over time, as pairs of seconds and MiB.
class Timeline {
 public:
  void sample(pid_t pid) {
    // In this order, no sample sees the pages that are half gone while the process exits.
    long partly_mapped = partly_mapped_kib();
    long rss = read_kib(pid, "status", "VmRSS:");
    if (rss == 0) return;
    of_others_ = std::min(of_others_, partly_mapped);
    std::chrono::duration<double> elapsed = Clock::now() - begin_;
    json_ << ", [" << elapsed.count() << ", " << mib(rss + partly_mapped - of_others_) << "]";
  }

  std::string json() const { return "[[0, 0]" + json_.str() + "]"; }

 private:
  Clock::time_point begin_ = Clock::now();
  long of_others_ = partly_mapped_kib();
  std::ostringstream json_;
};

struct Peaks {
  long page_tables = 0;
  long address_space = 0;
  long pss = 0;
  long huge_pages = 0;
};

Peaks sample_until_exit(pid_t pid, bool with_pss, Timeline* timeline) {
  pollfd exited = {static_cast<int>(syscall(SYS_pidfd_open, pid, 0)), POLLIN, 0};
  if (exited.fd < 0) err(EXIT_FAILURE, "pidfd_open");
  Peaks peaks;
  const Clock::time_point begin = Clock::now();
  nanoseconds next_walk = 0ns;
  for (timespec gap = {}; ppoll(&exited, 1, &gap, nullptr) == 0;) {
    const nanoseconds age = Clock::now() - begin;
    gap.tv_nsec = gap_after(age, 5ms).count();
    // This file costs a walk of the page tables, during which the program cannot map memory.
    if (age >= next_walk) {
      peaks.huge_pages =
          std::max(peaks.huge_pages, read_kib(pid, "smaps_rollup", "AnonHugePages:"));
      next_walk = age + gap_after(age, 250ms);
    }
    peaks.page_tables = std::max(peaks.page_tables, read_kib(pid, "status", "VmPTE:"));
    peaks.address_space = std::max(peaks.address_space, read_kib(pid, "status", "VmPeak:"));
    if (with_pss) peaks.pss = std::max(peaks.pss, read_kib(pid, "smaps_rollup", "Pss:"));
    if (timeline) timeline->sample(pid);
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

}  // namespace

int main(int argc, char** argv) {
  int first = 1;
  auto takes = [&](std::string_view flag) {
    if (first >= argc || argv[first] != flag) return false;
    first++;
    return true;
  };
  // The program inherits this, and keeps it across exec.
  if (takes("--no-huge-pages") && prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) != 0)
    err(EXIT_FAILURE, "PR_SET_THP_DISABLE");
  bool with_pss = takes("--pss");
  bool traces = takes("--trace");
  if (argc < first + 2)
    errx(
        2,
        "usage: measure [--no-huge-pages] [--pss] [--trace] FILE [NAME=VALUE]... PROGRAM [ARG]...");
  const char* path = argv[first];

  Timeline timeline;
  auto begin = Clock::now();
  pid_t pid = start(argv + first + 1);
  Peaks peaks = sample_until_exit(pid, with_pss, traces ? &timeline : nullptr);
  int status;
  rusage usage;
  if (wait4(pid, &status, 0, &usage) != pid) err(EXIT_FAILURE, "wait4");
  std::chrono::duration<double> elapsed = Clock::now() - begin;

  std::ofstream out(path);
  out << "{\"time\": " << elapsed.count()
      << ", \"cpu\": " << seconds(usage.ru_utime) + seconds(usage.ru_stime)
      << ", \"faults\": " << usage.ru_minflt << ", \"rss\": " << mib(usage.ru_maxrss)
      << ", \"page_tables\": " << mib(peaks.page_tables)
      << ", \"huge_pages\": " << mib(peaks.huge_pages)
      << ", \"address_space\": " << mib(peaks.address_space);
  if (with_pss) out << ", \"pss\": " << mib(peaks.pss + peaks.page_tables);
  if (traces) out << ", \"timeline\": " << timeline.json();
  if (!(out << "}\n").flush()) err(EXIT_FAILURE, "%s", path);
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
