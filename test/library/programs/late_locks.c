// A fork while another thread is about to allocate under a lock that glibc takes after the last
// fork handler. This is a library, main included, so that its popen comes after Cling's.
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

// It goes straight to libc, and so registers a handler that runs after Cling's.
int libc_pthread_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void));
__asm__(".symver libc_pthread_atfork, pthread_atfork@GLIBC_2.2.5");

enum { kPause = 100 * 1000 };

static pthread_mutex_t pipes_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_ready, is_forking, has_run_handlers;

static void wait_for(const atomic_bool* flag) {
  while (!*flag) usleep(1000);
}

static void lock_pipes(void) {
  has_run_handlers = true;
  usleep(kPause);
  pthread_mutex_lock(&pipes_lock);
}

static void unlock_pipes(void) { pthread_mutex_unlock(&pipes_lock); }

__attribute__((constructor)) static void start(void) {
  libc_pthread_atfork(lock_pipes, unlock_pipes, unlock_pipes);
}

// With the handlers above, this locks as glibc 2.41 does.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
FILE* popen(const char* command, const char* type) {
  (void)command, (void)type;
  pthread_mutex_lock(&pipes_lock);
  is_ready = true;
  wait_for(&is_forking);
  usleep(kPause);
  free(malloc(1 << 20));
  unlock_pipes();
  return NULL;
}

static void* open_pipe(void* unused) {
  popen("", "r");  // NOLINT(bugprone-command-processor)
  return unused;
}

// glibc allocates when it has more than 48.
static void* register_handlers(void* unused) {
  is_ready = true;
  wait_for(&has_run_handlers);
  for (int i = 0; i < 100; i++) pthread_atfork(NULL, NULL, NULL);
  return unused;
}

int main(int argc, char** argv) {
  alarm(30);
  const bool is_popen = argc > 1 && strcmp(argv[1], "popen") == 0;
  pthread_t thread = 0;
  pthread_create(&thread, NULL, is_popen ? open_pipe : register_handlers, NULL);
  wait_for(&is_ready);
  is_forking = true;
  const pid_t child = fork();
  // The child may do the same, and fork again.
  if (child == 0) {
    alarm(30);
    open_pipe(register_handlers(NULL));
    _exit(fork() < 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  pthread_join(thread, NULL);
  return status != 0;
}
