#include "hardened/support.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstring>

#include "guard/old_kernel.h"

namespace {

char** arguments;

[[gnu::constructor]] void keep_arguments(int /*count*/, char** values) { arguments = values; }

[[noreturn]] void restart() {
  execv("/proc/self/exe", arguments);
  fail("setup: cannot restart");
}

thread_local size_t wanted_size;

OPAQUE void allocate_into(char*& object, size_t size) {
  object = static_cast<char*>(must(malloc(size)));
}

// If it took the size as a parameter, or had no result of its own, it would seem a wrapper, and its
// callers would become part of the site.
OPAQUE size_t the_site(std::span<char*> objects) {
  for (char*& object : objects) allocate_into(object, hide_size(wanted_size));
  return hide_size(objects.size());
}

}  // namespace

size_t allocate_each(std::span<char*> objects, size_t size) {
  wanted_size = size;
  return the_site(objects);
}

char* allocate(size_t size) {
  char* object = nullptr;
  allocate_each({&object, 1}, size);
  return object;
}

const char* expect_report(const char* start, cling::Callback<void()> body) {
  const int log = memfd_create("stderr", 0);
  const pid_t child = log < 0 ? -1 : fork();
  if (child == 0) {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    dup2(log, STDERR_FILENO);
    body();
    _exit(EXIT_SUCCESS);
  }
  int status = 0;
  CHECK(child > 0 && waitpid(child, &status, 0) == child, "setup: cannot run a child");
  static char text[16 * KIB];
  text[std::max<ssize_t>(pread(log, text, sizeof text - 1, 0), 0)] = '\0';
  close(log);
  CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT, "status %#x, not '%s'", status, start);
  CHECK(strncmp(text, start, strlen(start)) == 0, "not '%s' but: %s", start, text);
  return text;
}

void expect_in(const char* report, const char* format, ...) {
  char wanted[200];
  va_list values;
  va_start(values, format);
  vsnprintf(wanted, sizeof wanted, format, values);
  va_end(values);
  CHECK(strstr(report, wanted) != nullptr, "no '%s' in: %s", wanted, report);
}

bool is_readable(const void* address) {
  static const int sink = memfd_create("sink", 0);
  const bool was_read = pwrite(sink, address, 1, 0) == 1;
  CHECK(was_read || errno == EFAULT, "setup: cannot probe an address");
  return was_read;
}

size_t mapping_count() {
  const int maps = open("/proc/self/maps", O_RDONLY);
  char text[4 * KIB];
  size_t count = 0;
  for (ssize_t length = 0; (length = read(maps, text, sizeof text)) > 0;)
    count += static_cast<size_t>(std::count(text, text + length, '\n'));
  close(maps);
  CHECK(count > 0, "setup: cannot read the mappings");
  return count;
}

void restart_with_option(const char* option) {
  const char* options = getenv("CLING_OPTIONS");
  CHECK(options != nullptr, "setup: CLING_OPTIONS is not set");
  if (has_option(option)) return;
  char joined[200];
  snprintf(joined, sizeof joined, "%s:%s", options, option);
  setenv("CLING_OPTIONS", joined, 1);
  restart();
}

void restart_without_guard_regions() {
  if (!accepts_guard_regions()) return;
  CHECK(refuse_guard_regions(), "setup: cannot install a seccomp filter");
  restart();
}
