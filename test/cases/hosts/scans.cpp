// Surroundings in which a scan must do no harm, and must still work.
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>

#include <array>
#include <csignal>
#include <cstring>

#include "hosts/scanning.h"
#include "support/seccomp.h"
#include SWITCHES_HEADER

// See hosts/stacks.cpp.
extern "C" void* switch_plainly(size_t size, void* (*function)(size_t), char* top);

namespace {

std::atomic<bool> is_ready = false;
std::atomic<bool> is_done = false;

OPAQUE void* spin(size_t /*unused*/) {
  for (is_ready = true; !is_done;) continue;
  return nullptr;
}

// The thread allocates nothing.
void scan_beside(void* (*body)(void*)) {
  pthread_t thread{};
  CHECK(pthread_create(&thread, nullptr, body, nullptr) == 0, "setup: no thread");
  while (!is_ready) usleep(1000);
  for (int round = 0; round < 5; ++round) scan_once();
  is_done = true;
  pthread_join(thread, nullptr);
}

void churn(size_t bytes) {
  constexpr size_t kSize = 256 * KIB;
  for (size_t freed = 0; freed < bytes; freed += kSize) free(must(malloc(kSize)));
}

void expect_addresses_reused() {
  const auto churn_and_scan = [] { churn(16 * MIB), scan_once(); };
  for (int round = 0; round < 4; ++round) churn_and_scan();
  const size_t before = vm_size();
  for (int round = 0; round < 24; ++round) churn_and_scan();
  CHECK(vm_size() < before + 200 * MIB, "addresses grew by %zu MiB", (vm_size() - before) / MIB);
}

// One of them starts behind the allocator's back, and must be found in /proc.
void start_idle_threads() {
  std::thread([] {
    for (;;) pause();
  }).detach();
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD;
  event.sigev_notify_function = [](sigval) {};
  timer_t timer{};
  CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0, "setup: no timer");
}

void drop_privileges() {
  if (setuid(65534) != 0) skip("setuid needs root");
}

stack_t current_signal_stack() {
  stack_t stack{};
  CHECK(sigaltstack(nullptr, &stack) == 0, "sigaltstack failed");
  return stack;
}

}  // namespace

CASE(scan_spares_a_small_signal_stack) {
  scan_beside([](void*) {
    stack_t stack{fenced(64 * KIB), 0, 2 * KIB};
    while (sigaltstack(&stack, nullptr) != 0) stack.ss_size += KIB;
    return spin(0);
  });
}

CASE(scan_spares_a_small_fibre) {
  scan_beside([](void*) { return switch_plainly(0, spin, fenced(64 * KIB) + KIB); });
}

CASE(thread_sees_only_its_own_signal_stack) {
  static char* volatile frame_of_handler = nullptr;
  std::thread([] {
    CHECK(current_signal_stack().ss_flags == SS_DISABLE, "a new thread has a signal stack");
    for (const size_t size : {8 * KIB, 64 * KIB}) {
      const stack_t stack{fenced(64 * KIB), 0, size};
      CHECK(sigaltstack(&stack, nullptr) == 0, "the stack was refused");
      const stack_t found = current_signal_stack();
      CHECK(found.ss_sp == stack.ss_sp && found.ss_size == size && found.ss_flags == 0,
            "another stack came back");
    }
    struct sigaction action{};
    action.sa_flags = SA_ONSTACK;
    action.sa_handler = [](int) {
      frame_of_handler = static_cast<char*>(__builtin_frame_address(0));
    };
    sigaction(SIGUSR1, &action, nullptr);
    raise(SIGUSR1);
    const auto offset = frame_of_handler - static_cast<char*>(current_signal_stack().ss_sp);
    CHECK(static_cast<size_t>(offset) < 64 * KIB, "the handler ran on another stack");
    const stack_t tiny{fenced(64 * KIB), 0, 16};
    CHECK(sigaltstack(&tiny, nullptr) != 0, "a stack of 16 bytes was accepted");
    const stack_t none{nullptr, SS_DISABLE, 0};
    CHECK(sigaltstack(&none, nullptr) == 0 && current_signal_stack().ss_flags == SS_DISABLE,
          "the stack stays");
  }).join();
}

CASE(scan_after_setuid_with_a_closed_page) {
  void* page = std::memset(fenced(64 * KIB), 1, 64 * KIB);
  CHECK(mprotect(page, 64 * KIB, PROT_NONE) == 0, "setup: cannot close a page");
  drop_privileges();
  start_idle_threads();
  expect_addresses_reused();
}

CASE(scan_in_a_pid_namespace_with_the_outer_proc) {
  if (unshare(CLONE_NEWPID) != 0) skip("a PID namespace needs root");
  in_child([] {
    start_idle_threads();
    expect_addresses_reused();
  });
}

CASE(scan_in_a_child_of_a_threaded_parent) {
  start_idle_threads();
  scan_once();
  in_child([] {
    std::thread([] {
      for (;;) pause();
    }).detach();
    expect_addresses_reused();
  });
}

// Boehm's collector suspends each thread with a signal, whatever locks that holds.
CASE(scan_beside_a_collector_that_stops_threads) {
  void* collector = dlopen("libgc.so.1", RTLD_NOW);
  if (collector == nullptr) skip("no libgc here");
  const auto call = [&](const char* name) {
    reinterpret_cast<void (*)()>(must(dlsym(collector, name)))();
  };
  call("GC_init");
  const auto create =
      reinterpret_cast<decltype(&pthread_create)>(must(dlsym(collector, "GC_pthread_create")));
  const auto join =
      reinterpret_cast<decltype(&pthread_join)>(must(dlsym(collector, "GC_pthread_join")));
  static std::atomic<int> running = 3;
  const auto body = [](void*) -> void* {
    for (int round = 0; round < 20; ++round) {
      for (size_t size = 16; size < 8000; size += 16) free(must(malloc(size)));
      scan_once();
    }
    --running;
    return nullptr;
  };
  std::array<pthread_t, 3> threads{};
  for (pthread_t& thread : threads)
    CHECK(create(&thread, nullptr, body, nullptr) == 0, "setup: no thread");
  for (int round = 0; round < 500 && running != 0; ++round, usleep(500)) call("GC_gcollect");
  for (const pthread_t thread : threads) join(thread, nullptr);
}

CASE(scan_without_mincore) {
  const std::array<sock_filter, 4> filter{load(offsetof(seccomp_data, nr)),
                                          skip_unless(BPF_JEQ, SYS_mincore, 1),
                                          answer(SECCOMP_RET_TRAP), answer(SECCOMP_RET_ALLOW)};
  const sock_fprog program{filter.size(), const_cast<sock_filter*>(filter.data())};
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0,
        "setup: cannot install the filter");
  drop_privileges();
  expect_addresses_reused();
}
