// A fork beside threads that allocate under one of libc's own locks.
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "process/work.h"

namespace {

std::atomic<bool> is_done;

void fork_and_wait() {
  const pid_t child = fork();
  if (child == 0) _exit(EXIT_SUCCESS);
  CHECK(waitpid(child, nullptr, 0) == child, "setup: cannot run a child");
}

void open_pipe() {
  FILE* pipe = nullptr;
  // musl's popen can take its new pipe for one that another thread has just closed.
  do {
    pipe = popen("exit 0", "r");  // NOLINT(bugprone-command-processor)
  } while (!pipe && errno == EBADF);
  CHECK(pipe, "setup: popen failed");
  pclose(pipe);
}

void* open_pipes(void*) {
  while (!is_done) open_pipe();
  return nullptr;
}

void* fork_and_open_pipes(void*) {
  for (int i = 0; i < 4; i++) {
    in_child(work);
    CHECK(pthread_atfork(nullptr, nullptr, nullptr) == 0, "cannot register a handler");
    open_pipe();
  }
  return nullptr;
}

bool allocates_in_destructor;

[[gnu::destructor]] void allocate_beside_a_fork() {
  if (!allocates_in_destructor) return;
  is_done = true;
  usleep(100'000);
  work();
}

}  // namespace

// From glibc 2.41, fork takes a lock under which popen allocates. New threads have no bins yet, so
// they need the allocator's locks.
CASE(popen_beside_fork) {
  for (int wave = 0; wave < 20; wave++) {
    pthread_t threads[16];
    is_done = false;
    for (pthread_t& thread : threads) thread = start(open_pipes);
    for (int i = 0; i < 10; i++) fork_and_wait();
    is_done = true;
    for (pthread_t thread : threads) join(thread);
  }
}

// fflush(NULL) holds the list of streams while it calls a stream's own function.
CASE(popen_and_fork_under_a_flush) {
  static void (*inside)();
  static void (*beside)();
  const auto write = [](void*, const char*, size_t size) {
    const pthread_t thread = start([](void*) -> void* { return beside(), nullptr; });
    pthread_detach(thread);
    usleep(100'000);
    inside();
    return static_cast<ssize_t>(size);
  };
  for (const bool forks_inside : {false, true}) {
    inside = forks_inside ? fork_and_wait : open_pipe;
    beside = forks_inside ? [] { open_pipe(), is_done = true; }
                          : +[] { fork_and_wait(), is_done = true; };
    is_done = false;
    FILE* stream = fopencookie(nullptr, "w", {nullptr, write, nullptr, nullptr});
    fputc('x', stream);
    CHECK(fflush(nullptr) == 0 && fclose(stream) == 0, "cannot flush");
    while (!is_done) usleep(1000);
  }
}

// The flush holds the list of streams, which fork takes after the last handler.
CASE(fork_beside_a_flush_that_allocates) {
  const pthread_t thread = start([](void*) -> void* {
    const auto write = [](void*, const char*, size_t size) {
      is_done = true;
      usleep(100'000);
      work();
      return static_cast<ssize_t>(size);
    };
    FILE* stream = fopencookie(nullptr, "w", {nullptr, write, nullptr, nullptr});
    fputc('x', stream);
    CHECK(fflush(nullptr) == 0 && fclose(stream) == 0, "cannot flush");
    return nullptr;
  });
  while (!is_done) usleep(1000);
  fork_and_wait();
  join(thread);
}

// musl's exit keeps a lock that fork takes after the last handler.
CASE(fork_beside_the_destructors_of_exit) {
  const pthread_t thread = start([](void*) -> void* {
    while (!is_done) usleep(1000);
    if (fork() == 0) _exit(EXIT_SUCCESS);
    return nullptr;
  });
  CHECK(pthread_detach(thread) == 0, "setup: cannot detach a thread");
  allocates_in_destructor = true;
}

CASE(many_threads_fork_and_popen) {
  pthread_t threads[100];
  for (pthread_t& thread : threads) thread = start(fork_and_open_pipes);
  for (pthread_t thread : threads) join(thread);
}
