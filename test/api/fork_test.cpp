// Correct programs that deadlock if the allocator takes its locks too early in a fork.

#include <gtest/gtest.h>
#include <pthread.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <thread>

namespace {

// A large object is never served without a lock.
void take_a_heap_lock() { std::free(std::malloc(1 << 20)); }

void fork_and_wait(void (*in_child)() = [] {}) {
  const pid_t child = fork();
  if (child == 0) alarm(30), in_child(), _exit(0);
  int status = -1;
  if (waitpid(child, &status, 0) != child || status != 0) _exit(2);
}

void wait_for(const std::atomic<bool>& flag) {
  while (!flag) usleep(1000);
}

// A deadlock ends in SIGALRM.
void expect_to_finish(void (*scenario)()) {
  EXPECT_EXIT((alarm(30), scenario(), _exit(0)), testing::ExitedWithCode(0), "");
}

// What a library does that keeps its own state consistent across a fork.
constinit std::mutex library_mutex;
constinit std::atomic<bool> is_forking = false;

void register_library_handlers() {
  const auto unlock = [] { library_mutex.unlock(); };
  const auto lock = [] {
    is_forking = true;
    library_mutex.lock();
  };
  pthread_atfork(lock, unlock, unlock);
}

// This runs before the first allocation, and before the allocator's constructor.
[[gnu::section(".preinit_array"), gnu::used]] auto preinit_entry = register_library_handlers;

TEST(Fork, AnEarlyHandlerMayWaitForAThreadThatAllocates) {
  expect_to_finish([] {
    is_forking = false;
    std::atomic<bool> is_locked = false;
    const std::jthread holder([&] {
      const std::lock_guard hold(library_mutex);
      is_locked = true;
      wait_for(is_forking);
      take_a_heap_lock();
    });
    wait_for(is_locked);
    fork_and_wait();
  });
}

// Both fflush(nullptr) and fork lock the list of streams.
TEST(Fork, AnotherThreadMayAllocateWhileItFlushesAllStreams) {
  expect_to_finish([] {
    is_forking = false;
    static std::atomic<bool> is_flushing = false;
    cookie_io_functions_t functions{};
    functions.write = [](void*, const char*, size_t size) {
      is_flushing = true;
      wait_for(is_forking);
      // Time for the remaining fork handlers to run.
      usleep(100'000);
      take_a_heap_lock();
      return static_cast<ssize_t>(size);
    };
    std::fputc('x', fopencookie(nullptr, "w", functions));
    const std::jthread flusher([] { std::fflush(nullptr); });
    wait_for(is_flushing);
    fork_and_wait();
  });
}

TEST(Fork, StreamsWorkInEveryThreadOfParentAndChild) {
  expect_to_finish([] {
    const auto flush_in_a_thread = [] { std::thread([] { std::fflush(nullptr); }).join(); };
    flush_in_a_thread();
    fork_and_wait(flush_in_a_thread);
    flush_in_a_thread();
  });
}

TEST(Fork, ASignalHandlerMayForkInAProgramWithOneThread) {
  expect_to_finish([] {
    static std::atomic<int> forks = 0;
    std::signal(SIGPROF, [](int) {
      fork_and_wait();
      ++forks;
    });
    const itimerval often{{0, 1000}, {0, 1000}};
    setitimer(ITIMER_PROF, &often, nullptr);
    while (forks < 40) take_a_heap_lock();
  });
}

}  // namespace
