// Threads that are all inside a popen which forks. This is a library, main included, so that its
// popen comes after Cling's.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { kThreads = 8 };

static pthread_barrier_t all_inside;

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
FILE* popen(const char* command, const char* type) {
  (void)command, (void)type;
  pthread_barrier_wait(&all_inside);
  const pid_t child = fork();
  if (child == 0) _exit(EXIT_SUCCESS);
  if (waitpid(child, NULL, 0) != child) abort();
  return NULL;
}

static void* open_pipe(void* unused) {
  popen("", "r");  // NOLINT(bugprone-command-processor)
  return unused;
}

int main(void) {
  alarm(9);
  pthread_barrier_init(&all_inside, NULL, kThreads);
  pthread_t threads[kThreads];
  for (int i = 0; i < kThreads; i++) pthread_create(&threads[i], NULL, open_pipe, NULL);
  for (int i = 0; i < kThreads; i++) pthread_join(threads[i], NULL);
  return EXIT_SUCCESS;
}
