// Proves that a new build of the library steps through stacks. Without that it still allocates, and
// protects far less.
#include <dlfcn.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile size_t size = 40;
static void* volatile objects[2];

__attribute__((noinline)) static void* wrapper(size_t bytes) {
  void* object = malloc(bytes);
  if (object == NULL) abort();
  return object;
}

__attribute__((noinline)) static void free_twice(void) {
  free(objects[0]);
  free(objects[0]);  // NOLINT(clang-analyzer-unix.Malloc)
}

__attribute__((noinline, used, visibility("default"))) void caller_in_the_report(void) {
  free_twice();
}

// libunwind takes the steps of a report.
static int report_shows_a_caller(void) {
  int ends[2];
  if (pipe(ends) != 0) return 0;
  if (fork() == 0) {
    signal(SIGABRT, _exit);
    dup2(ends[1], STDERR_FILENO);
    caller_in_the_report();
    _exit(EXIT_FAILURE);
  }
  wait(NULL);
  close(ends[1]);
  static char report[16384];
  return read(ends[0], report, sizeof report - 1) > 0 &&
         strstr(report, "caller_in_the_report") != NULL;
}

static int fail(const char* fault) {
  fprintf(stderr, "This build of Cling is not fit to use: %s.\n", fault);
  return EXIT_FAILURE;
}

int main(void) {
  uint32_t (*pool_of)(const void*) = NULL;
  *(void**)&pool_of = dlsym(dlopen(NULL, RTLD_NOW), "cling_pool_id");
  if (pool_of == NULL) return fail("it cannot be preloaded");
  // The first round steps through snapshots, and the second through the live stack.
  uint32_t pools[2][2] = {{0}};
  // Volatile, since a loop that was unrolled would have other calls in each round.
  for (volatile int round = 0; round < 2; round++) {
    objects[0] = wrapper(size);
    objects[1] = wrapper(size);
    pools[round][0] = pool_of(objects[0]);
    pools[round][1] = pool_of(objects[1]);
  }
  if (pools[1][0] == pools[1][1]) return fail("two callers of one wrapper share a pool");
  if (memcmp(pools[0], pools[1], sizeof pools[0]) != 0)
    return fail("a call's first object is not in its pool");
  if (!report_shows_a_caller()) return fail("its reports have no stacks; check its libunwind");
  return EXIT_SUCCESS;
}
