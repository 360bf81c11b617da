// The heap is shared memory in the detect mode, and must not behave so across a fork.
#include <cxxabi.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "process_facts.h"
#include "support/case.h"

extern "C" void _IO_list_lock();
extern "C" void _IO_list_unlock();

namespace {

std::array<void*, 2000> objects;

size_t size_of(size_t index) { return 1 + index * 7 % 6000; }

void paint_all(uint64_t seed) {
  for (size_t index = 0; index < objects.size(); index++) {
    if (objects[index] == nullptr) objects[index] = must(malloc(size_of(index)));
    paint(objects[index], size_of(index), seed + index);
  }
}

void expect_painted(uint64_t seed) {
  for (size_t index = 0; index < objects.size(); index++)
    CHECK(is_painted(objects[index], size_of(index), seed + index), "object %zu changed", index);
}

void expect_success(pid_t child) {
  int status = 0;
  CHECK(child > 0 && waitpid(child, &status, 0) == child, "setup: cannot run a child");
  CHECK(status == 0, "the child ended with status %#x", status);
}

void change_and_free_all() {
  expect_painted(1);
  paint_all(2);
  for (void* object : objects) free(object);
}

}  // namespace

CASE(child_leaves_parent_alone) {
  paint_all(1);
  in_child(change_and_free_all);
  expect_painted(1);
}

CASE(parent_leaves_child_alone) {
  paint_all(1);
  int go[2];
  CHECK(pipe(go) == 0, "setup: no pipe");
  const pid_t child = fork();
  if (child == 0) {
    char byte = 0;
    CHECK(read(go[0], &byte, 1) == 1, "setup: the parent has gone");
    expect_painted(1);
    _exit(0);
  }
  change_and_free_all();
  CHECK(write(go[1], "", 1) == 1, "setup: the child has gone");
  expect_success(child);
}

// A thread keeps a global and an object in step, so a copy from any other moment shows.
CASE(child_sees_the_moment_of_the_fork) {
  static std::atomic<uint64_t> global;
  static auto* in_heap = new std::atomic<uint64_t>();
  const std::jthread counter([](const std::stop_token& stop) {
    while (!stop.stop_requested()) *in_heap = ++global;
  });
  while (global == 0) std::this_thread::yield();
  for (int i = 0; i < 40; i++)
    in_child([] { CHECK(global - *in_heap <= 1, "the heap is %lu behind", global - *in_heap); });
}

// fork takes the lock on its list of handlers again after the last of them.
CASE(stopped_thread_holds_a_lock_of_fork) {
  static std::atomic<int> progress;
  // With this many handlers, unloading a module keeps that lock for a while.
  for (int i = 0; i < 20'000; i++) pthread_atfork(nullptr, nullptr, nullptr);
  const std::jthread unloader([](const std::stop_token& stop) {
    for (; !stop.stop_requested(); progress++) abi::__cxa_finalize(&progress), usleep(1);
  });
  // Cling's handler waits for this lock before it stops the threads, and the unloader gets its
  // turn.
  const std::jthread flusher([](const std::stop_token& stop) {
    for (; !stop.stop_requested(); usleep(100)) _IO_list_lock(), usleep(2000), _IO_list_unlock();
  });
  while (progress == 0) std::this_thread::yield();
  static void* object = paint(must(malloc(100)), 100, 1);
  for (int i = 0; i < 30; i++)
    in_child([] { CHECK(is_painted(object, 100, 1), "the object changed"); });
}

CASE(fork_with_every_signal_blocked) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, nullptr);
  // In the child of a threaded process, glibc resets this stream's lock before any handler runs.
  std::thread([] { must(fopen("/dev/null", "r")); }).join();
  const auto expect_blocked = [] {
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, nullptr, &mask);
    CHECK(sigismember(&mask, SIGSEGV) && sigismember(&mask, SIGINT), "the mask has changed");
  };
  in_child(expect_blocked);
  expect_blocked();
}

CASE(fork_handlers_write_to_the_heap) {
  paint_all(0);
  pthread_atfork([] { paint_all(1); }, [] { paint_all(3); }, [] { expect_painted(1); });
  in_child([] { expect_painted(1); });
  expect_painted(3);
}

CASE(system_call_is_first_to_touch_the_heap) {
  static char* path = strdup("/dev/null");
  in_child([] { CHECK(access(path, F_OK) == 0, "the kernel cannot read the heap"); });
}

CASE(fork_without_handlers) {
  paint_all(1);
  const pid_t child = _Fork();
  if (child == 0) change_and_free_all(), _exit(0);
  expect_success(child);
  expect_painted(1);
}

CASE(forks_leave_nothing_behind) {
  paint_all(1);
  in_child([] {});
  const Usage before = usage();
  for (int i = 0; i < 10; i++) in_child([] {});
  CHECK(usage().addresses == before.addresses, "the parent keeps its children's copies");
}

CASE(other_ways_to_start_a_program) {
  std::array<char*, 4> words{strdup("/bin/sh"), strdup("-c"), strdup("exit 0"), nullptr};
  pid_t child = vfork();  // NOLINT(bugprone-unsafe-functions)
  if (child == 0) execv(words[0], words.data()), _exit(1);
  expect_success(child);
  CHECK(posix_spawn(&child, words[0], nullptr, nullptr, words.data(), environ) == 0, "no spawn");
  expect_success(child);
  CHECK(system(words[2]) == 0, "system failed");  // NOLINT(bugprone-command-processor)
  FILE* output = popen(words[2], "r");            // NOLINT(bugprone-command-processor)
  CHECK(output && pclose(output) == 0, "popen failed");
}
