// Does what takes Cling to the kernel in a server, and prints its counts of scans. With `setuid` it
// first gives up root, with `fault` it reads a freed object, and with `mincore` it makes that call.

#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../include/cling.h"

#pragma weak cling_collect
#pragma weak cling_get_stats

enum { kMiB = 1 << 20, kNobody = 65534 };

static void require(int condition, const char* what) {
  if (condition) return;
  perror(what);
  _exit(1);
}

// Frees enough for scans to fall due.
static void* churn(void* unused) {
  void* held[64] = {0};
  for (size_t turn = 0; turn < 600; turn++) {
    free(held[turn % 64]);
    held[turn % 64] = memset(malloc(16 + turn * turn % 20000), 1, 16);
  }
  for (size_t index = 0; index < 64; index++) free(held[index]);
  return unused;
}

static void* wait_in_poll(void* unused) {
  for (;;) poll(NULL, 0, 60000);
  return unused;
}

static pthread_t start(void* (*body)(void*)) {
  pthread_t thread;
  require(pthread_create(&thread, NULL, body, NULL) == 0, "pthread_create");
  return thread;
}

static char* map_with_a_pointer(int sharing) {
  void** pages = mmap(NULL, kMiB, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
  require(pages != MAP_FAILED, "mmap");
  *pages = malloc(40);
  return (char*)pages;
}

static void use_big_objects(void) {
  for (int turn = 0; turn < 3; turn++) free(memset(malloc(kMiB), 1, kMiB));
  char* sparse = calloc(40, kMiB);
  *sparse = 1;
  free(realloc(sparse, 100 * kMiB));
}

static void print_scans(void) {
  // With nothing to hold back, a mode need not scan.
  void* volatile dangling = malloc(40);
  free(dangling);
  cling_stats stats = {0};
  if (cling_collect) cling_collect(), cling_get_stats(&stats, sizeof stats);
  dprintf(STDOUT_FILENO, "%lu %lu\n", stats.scans, stats.failed_scans);
}

int main(int count, char** words) {
  const char* word = count > 1 ? words[1] : "";
  char* shared = map_with_a_pointer(MAP_SHARED);
  require(mprotect(map_with_a_pointer(MAP_PRIVATE), kMiB, PROT_NONE) == 0, "mprotect");
  if (strcmp(word, "mincore") == 0) return mincore(shared, 1, (unsigned char*)shared);
  if (strcmp(word, "setuid") == 0) require(setuid(kNobody) == 0, "setuid");
  if (strcmp(word, "fault") == 0) {
    char* volatile dangling = malloc(40);
    free(dangling);
    *shared = *dangling;  // NOLINT(clang-analyzer-unix.Malloc)
  }

  start(wait_in_poll);
  const pthread_t workers[] = {start(churn), start(churn)};
  use_big_objects();
  if (fork() == 0) {
    pthread_join(start(churn), NULL);
    print_scans();
    _exit(0);
  }
  int status = 1;
  require(wait(&status) > 0 && status == 0, "the child");
  pthread_join(workers[0], NULL);
  pthread_join(workers[1], NULL);
  malloc_trim(0);
  print_scans();
}
