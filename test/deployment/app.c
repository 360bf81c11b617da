// Stands for a user's service. It prints its process ID and Cling's mode, whether two callers of a
// wrapper got two pools, and whether its scans all worked. `app wait` then waits for the end of
// its input or for SIGTERM, and `app fault` frees an object twice.

#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../include/cling.h"

#pragma weak cling_collect
#pragma weak cling_get_stats
#pragma weak cling_mode
#pragma weak cling_pool_id

static volatile size_t size = 40;
static void* volatile objects[2];

__attribute__((noinline)) static void* wrapper(size_t bytes) {
  void* object = malloc(bytes);
  if (object == NULL) abort();
  return object;
}

static void* churn(void* unused) {
  for (size_t count = 0; count < 2000; count++) {
    void* volatile object = malloc(16 + count);
    free(object);
  }
  return unused;
}

static void* idle(void* unused) {
  for (;;) pause();
  return unused;
}

// What servers do that takes Cling to the kernel: threads, shared memory, a big realloc and a fork.
static void work(void) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, churn, NULL) || pthread_join(thread, NULL)) abort();
  if (pthread_create(&thread, NULL, idle, NULL)) abort();
  char* shared = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  *shared = 1;
  char* volatile big = memset(malloc(4 << 20), 1, 4 << 20);
  big = realloc(big, 32 << 20);
  free(big);
  if (fork() == 0) _exit(churn(NULL) != NULL);
  int status = 1;
  wait(&status);
  if (status != 0) abort();
}

__attribute__((noinline)) static void free_twice(void) {
  free(objects[0]);
  free(objects[0]);  // NOLINT(clang-analyzer-unix.Malloc)
  objects[0] = NULL;
}

int main(int argc, char** argv) {
  if (cling_mode == NULL) return puts("unprotected") < 0;
  // Where Yama restricts debuggers, a process must opt in to `cling-run --check`.
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  signal(SIGTERM, _exit);
  objects[0] = wrapper(size);
  objects[1] = wrapper(size);
  int are_apart = cling_pool_id(objects[0]) != cling_pool_id(objects[1]);
  work();
  cling_collect();
  cling_stats stats;
  cling_get_stats(&stats, sizeof stats);
  printf("pid=%d mode=%s apart=%d reclaimed=%d\n", getpid(), cling_mode(), are_apart,
         stats.reclaimed_bytes > 0 && stats.failed_scans == 0);
  fflush(stdout);
  if (argc > 1 && strcmp(argv[1], "fault") == 0) free_twice();
  if (argc > 1 && strcmp(argv[1], "wait") == 0) return getchar() != EOF;
}
