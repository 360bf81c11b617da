#include "case.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { kExitUsage = 2, kExitSkipped = 77, kExitWrongAllocator = 99, kLineSize = 256 };

static struct TestCase *cases, **cases_end = &cases;
static atomic_bool checked;
static char* line_for_parent;  // Set in a child of in_child(), which may have no stdout.

void add_case(struct TestCase* it) {
  *cases_end = it;
  cases_end = &it->next;
}

void note_check(void) {
  if (!checked) checked = true;
}

void fail(const char* format, ...) {
  static atomic_flag failing;
  static char line[kLineSize];
  while (atomic_flag_test_and_set(&failing)) pause();

  va_list values;
  va_start(values, format);
  vsnprintf(line_for_parent ? line_for_parent : line, kLineSize - 1, format, values);
  va_end(values);
  if (!line_for_parent) {
    strcat(line, "\n");
    (void)!write(STDOUT_FILENO, line, strlen(line));
  }
  _exit(EXIT_FAILURE);
}

void skip(const char* reason) {
  dprintf(STDOUT_FILENO, "skipped: %s\n", reason);
  _exit(kExitSkipped);
}

uint64_t next_random(uint64_t* state) {
  *state = *state * 6364136223846793005u + 1442695040888963407u;
  return *state >> 24;
}

size_t random_size(uint64_t* state, unsigned max_bits) {
  size_t limit = (size_t)2 << next_random(state) % max_bits;
  return 1 + next_random(state) % limit;
}

static uint64_t pattern(uint64_t seed, size_t word) {
  return ((seed << 28) + seed + word + 1) * 0x9e3779b97f4a7c15u;
}

typedef uint64_t any_word __attribute__((may_alias, aligned(1)));

void* paint(void* p, size_t size, uint64_t seed) {
  any_word* words = p;
  for (size_t i = 0; i < size / 8; i++) words[i] = pattern(seed, i);
  uint64_t last = pattern(seed, size / 8);
  memcpy(words + size / 8, &last, size % 8);
  return p;
}

bool is_painted(const void* p, size_t size, uint64_t seed) {
  const any_word* words = p;
  for (size_t i = 0; i < size / 8; i++)
    if (words[i] != pattern(seed, i)) return false;
  uint64_t last = pattern(seed, size / 8);
  return memcmp(words + size / 8, &last, size % 8) == 0;
}

bool is_zero(const void* p, size_t size) {
  const char* bytes = p;
  return size == 0 || (bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0);
}

void touch_pages(void* p, size_t size) {
  volatile char* bytes = p;
  for (size_t i = 0; i < size; i += 4 * KIB) bytes[i] = 1;
  bytes[size - 1] = 1;
}

static size_t status_bytes(const char* field) {
  char text[8 * KIB];
  int fd = open("/proc/self/status", O_RDONLY);
  ssize_t length = read(fd, text, sizeof text - 1);
  if (length <= 0) fail("setup: cannot read the process status");
  close(fd);
  text[length] = '\0';
  const char* found = strstr(text, field);
  if (!found) fail("setup: the process status has no %s", field);
  return strtoul(found + strlen(field), NULL, 10) * KIB;
}

size_t rss(void) { return status_bytes("VmRSS:"); }
size_t peak_rss(void) { return status_bytes("VmHWM:"); }
size_t vm_size(void) { return status_bytes("VmSize:"); }

// Unlike main's arguments, these begin with the loader if the program was started through it.
static char** command_line(void) {
  static char text[8 * KIB], *words[16];
  int fd = open("/proc/self/cmdline", O_RDONLY);
  ssize_t length = read(fd, text, sizeof text - 1);
  if (length <= 0) fail("setup: cannot read the command line");
  close(fd);
  char** next = words;
  for (char* word = text; word < text + length; word += strlen(word) + 1) {
    if (next == words + COUNT(words) - 1) fail("setup: the command line is too long");
    *next++ = word;
  }
  return words;
}

bool is_running(const char* name) {
  char** last = command_line();
  while (last[1]) last++;
  return strcmp(*last, name) == 0;
}

static Dl_info home_of(const char* symbol) {
  Dl_info home;
  return dladdr(dlsym(RTLD_DEFAULT, symbol), &home) ? home : (Dl_info){.dli_fname = ""};
}

bool allocator_defines(const char* symbol) {
  return home_of(symbol).dli_fbase == home_of("malloc").dli_fbase;
}

bool has_option(const char* text) {
  const char* options = getenv("CLING_OPTIONS");
  return options && strstr(options, text);
}

__attribute__((weak)) size_t cling_collect(void);

void collect(void) {
  if (cling_collect) cling_collect();
}

static bool malloc_comes_from(const char* library) {
  if (strcmp(library, "glibc") == 0) return allocator_defines("gnu_get_libc_version");
  struct stat wanted, actual;
  return stat(library, &wanted) == 0 && stat(home_of("malloc").dli_fname, &actual) == 0 &&
         wanted.st_dev == actual.st_dev && wanted.st_ino == actual.st_ino;
}

void* shared_memory(size_t size) {
  void* p = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (p == MAP_FAILED) fail("setup: cannot map shared memory");
  return p;
}

void in_child(void (*body)(void)) {
  char* line = shared_memory(kLineSize);
  pid_t child = fork();
  if (child == 0) {
    line_for_parent = line;
    body();
    _exit(EXIT_SUCCESS);
  }
  int status;
  if (child < 0 || waitpid(child, &status, 0) != child) fail("setup: cannot run a child");
  CHECK(!line[0], "in the child: %s", line);
  CHECK(!WIFSIGNALED(status), "the child died of signal %d", WTERMSIG(status));
  CHECK(WEXITSTATUS(status) == 0, "the child exited with %d", WEXITSTATUS(status));
  munmap(line, kLineSize);
}

void restart_under_address_limit(size_t bytes) {
  struct rlimit limit;
  if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_max == bytes) return;
  if (setrlimit(RLIMIT_AS, &(struct rlimit){bytes, bytes}) == 0)
    execv("/proc/self/exe", command_line());
  fail("setup: cannot restart under RLIMIT_AS");
}

int main(int argc, char** argv) {
  const char* allocator = getenv("CASE_ALLOCATOR");
  if (allocator && !malloc_comes_from(allocator)) {
    printf("malloc comes from %s, not from %s\n", home_of("malloc").dli_fname, allocator);
    return kExitWrongAllocator;
  }
  if (argc == 2 && strcmp(argv[1], "--list") == 0) {
    for (struct TestCase* it = cases; it; it = it->next) puts(it->name);
    return EXIT_SUCCESS;
  }
  for (struct TestCase* it = cases; argc == 2 && it; it = it->next) {
    if (strcmp(argv[1], it->name) != 0) continue;
    it->body();
    if (!checked) fail("the case checked nothing");
    return EXIT_SUCCESS;
  }
  fprintf(stderr, "usage: %s --list | CASE\n", argv[0]);
  return kExitUsage;
}
