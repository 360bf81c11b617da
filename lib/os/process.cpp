#include "os/process.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <ctime>

#include "os/extent.h"
#include "os/libc.h"
#include "os/processor.h"

namespace cling::os {
namespace {

uint64_t read_clock(clockid_t clock) {
  timespec now{};
  // Before 2.31, glibc's function crashes until then.
  if (has_libc_started()) [[likely]]
    clock_gettime(clock, &now);
  else
    system_call(SYS_clock_gettime, static_cast<uintptr_t>(clock), address_of(&now));
  return static_cast<uint64_t>(now.tv_sec * 1'000'000'000 + now.tv_nsec);
}

}  // namespace

// Not getenv: programs such as bash replace it with one that allocates.
std::optional<std::string_view> trusted_environment_variable(std::string_view name) {
  if (getauxval(AT_SECURE) != 0) return std::nullopt;
  for (char** entry = environment(); entry != nullptr && *entry != nullptr; ++entry) {
    std::string_view text = *entry;
    if (!text.starts_with(name)) continue;
    text.remove_prefix(name.size());
    if (!text.starts_with('=')) continue;
    text.remove_prefix(1);
    return text;
  }
  return std::nullopt;
}

std::string_view executable_path(std::span<char> buffer) {
  // The loader was run as a command, so the kernel knows only that.
  if (getauxval(AT_BASE) == 0 && !is_static_program() && program_invocation_name != nullptr)
    return program_invocation_name;
  const long length =
      system_call(SYS_readlinkat, static_cast<uintptr_t>(AT_FDCWD), address_of("/proc/self/exe"),
                  address_of(buffer.data()), buffer.size());
  return {buffer.data(), length < 0 ? 0 : static_cast<size_t>(length)};
}

timespec time_of_day() {
  const auto now = static_cast<long>(read_clock(CLOCK_REALTIME));
  return {now / 1'000'000'000, now % 1'000'000'000};
}

uint64_t nanoseconds() { return read_clock(CLOCK_MONOTONIC); }

uint64_t thread_nanoseconds() { return read_clock(CLOCK_THREAD_CPUTIME_ID); }

uint64_t coarse_milliseconds() { return read_clock(CLOCK_MONOTONIC_COARSE) / 1'000'000; }

uint64_t unix_seconds() { return read_clock(CLOCK_REALTIME) / 1'000'000'000; }

int write_all(int descriptor, std::string_view text) {
  while (!text.empty()) {
    const long written = system_call(SYS_write, static_cast<uintptr_t>(descriptor),
                                     address_of(text.data()), text.size());
    if (written == -EINTR) continue;
    if (written < 0) return static_cast<int>(-written);
    text.remove_prefix(static_cast<size_t>(written));
  }
  return 0;
}

void abort() { std::abort(); }

void exit(int status) { _exit(status); }

}  // namespace cling::os
