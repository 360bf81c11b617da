// Some threads fork while others register enough handlers to move glibc's list of them.

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { kThreads = 4, kHandlers = 150, kRounds = 200 };

static atomic_int is_done;

static void do_nothing(void) {}

static void* keep_forking(void* unused) {
  while (!is_done) {
    const pid_t child = fork();
    if (child == 0) _exit(0);
    waitpid(child, NULL, 0);
  }
  return unused;
}

static void* register_handlers(void* unused) {
  for (int i = 0; i < kHandlers; i++)
    if (pthread_atfork(do_nothing, do_nothing, do_nothing) != 0) abort();
  return unused;
}

static void play_round(void) {
  pthread_t forkers[kThreads];
  pthread_t registrars[kThreads];
  for (int i = 0; i < kThreads; i++) pthread_create(&forkers[i], NULL, keep_forking, NULL);
  usleep(1000);
  for (int i = 0; i < kThreads; i++) pthread_create(&registrars[i], NULL, register_handlers, NULL);
  for (int i = 0; i < kThreads; i++) pthread_join(registrars[i], NULL);
  is_done = 1;
  for (int i = 0; i < kThreads; i++) pthread_join(forkers[i], NULL);
}

int main(void) {
  for (int round = 0; round < kRounds; round++) {
    const pid_t child = fork();
    if (child == 0) {
      play_round();
      _exit(0);
    }
    int status = 0;
    if (waitpid(child, &status, 0) != child || status != 0) return 1;
  }
  return 0;
}
