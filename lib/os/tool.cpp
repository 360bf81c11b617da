#include "os/tool.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <ctime>

#include "os/pages.h"
#include "os/proc_file.h"
#include "os/processor.h"
#include "os/signals.h"

namespace cling::os {
namespace {

constexpr size_t kStackSize = 32 * kKiB;
constexpr time_t kPatienceSeconds = 60;
// Older headers lack it. It is the same on both processors.
constexpr long kCloseRange = 436;
constexpr auto kHere = static_cast<uintptr_t>(AT_FDCWD);

struct Job {
  const char* path;
  const char* const* arguments;
  std::span<char> buffer;
  uintptr_t tools_stack;
  size_t length = 0;
};

int become_tool(void* erased) {
  const Job& job = *static_cast<Job*>(erased);
  const char* const no_variables = nullptr;
  system_call(SYS_execve, address_of(job.path), address_of(job.arguments),
              address_of(&no_variables));
  return 1;
}

// exec would make any child signal its parent at its end. So this one, which shares our memory and
// never calls exec, stands between.
int supervise(void* erased) {
  Job& job = *static_cast<Job*>(erased);
  if (system_call(kCloseRange, 0, UINT32_MAX, 0) != 0)
    for (uintptr_t descriptor = 0; descriptor < 1024; ++descriptor)
      system_call(SYS_close, descriptor);
  // Its ends are descriptors 0 and 1.
  std::array<int, 2> ends{};
  if (system_call(SYS_pipe2, address_of(ends.data()), 0) != 0) return 1;
  system_call(SYS_openat, kHere, address_of("/dev/null"), O_WRONLY);
  const int tool =
      clone(become_tool, pointer_to(job.tools_stack), CLONE_VM | CLONE_VFORK | SIGCHLD, &job);
  if (tool < 0) return 1;
  system_call(SYS_close, 1);

  pollfd output{0, POLLIN, 0};
  // The kernel counts it down.
  timespec patience{kPatienceSeconds, 0};
  long count = 1;
  while (count > 0 && job.length < job.buffer.size() &&
         system_call(SYS_ppoll, address_of(&output), 1, address_of(&patience)) > 0) {
    count = system_call(SYS_read, 0, address_of(&job.buffer[job.length]),
                        job.buffer.size() - job.length);
    if (count > 0) job.length += count;
  }
  if (count != 0) system_call(SYS_kill, tool, SIGKILL);
  system_call(SYS_wait4, tool);
  return 0;
}

}  // namespace

std::string_view run_tool(const char* path, const char* const* arguments, std::span<char> buffer) {
  const Extent stacks = reserve(2 * kStackSize);
  if (stacks.empty()) return {};
  Job job{path, arguments, buffer, stacks.begin + kStackSize};
  // No handler of the program's may run in the children. A debugger would take one for a thread.
  const uint64_t mask = change_mask(SIG_BLOCK, ~uint64_t{0});
  const int child =
      open(stacks) ? clone(supervise, pointer_to(stacks.end), CLONE_VM | CLONE_UNTRACED, &job) : -1;
  change_mask(SIG_SETMASK, mask);
  while (child > 0 && system_call(SYS_wait4, child, 0, __WALL) == -EINTR) {
  }
  cancel_reservation(stacks);
  return {buffer.data(), job.length};
}

bool is_executable_file(const char* path) {
  struct stat status{};
  return system_call(SYS_newfstatat, kHere, address_of(path), address_of(&status), 0) == 0 &&
         S_ISREG(status.st_mode) && (status.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)) != 0;
}

// The sum of the mode and, from Linux 5.9, the number of filters.
uint64_t sandbox_state() {
  std::array<char, 256> buffer;
  LineReader lines("/proc/thread-self/status", buffer);
  uint64_t state = 0;
  while (std::optional<std::string_view> line = lines.next())
    if (take_field(*line, '\t').starts_with("Seccomp")) state += 1 + take_number(*line, 10);
  return state;
}

}  // namespace cling::os
