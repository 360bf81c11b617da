// Stopping threads, whatever they are doing.
#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <fstream>
#include <functional>
#include <latch>
#include <thread>
#include <vector>

#include "os/gates.h"
#include "os/parking.h"
#include "os/threads.h"
#include "scan/probe.h"

namespace cling {
namespace {

// Runs `body` on a thread, and returns once that has called wait(), where it stays until the end.
class Held {
 public:
  explicit Held(const std::function<void(Held&)>& body) : thread_([=, this] { body(*this); }) {
    while (!ready) std::this_thread::yield();
  }
  ~Held() {
    done = true;
    thread_.join();
  }

  void wait() {
    ready = true;
    while (!done) usleep(1000);
  }

  std::atomic<bool> ready = false;
  std::atomic<bool> done = false;

 private:
  std::thread thread_;
};

void hold_on_stack(Held& held, size_t object) {
  volatile uintptr_t local = 0;
  plant(&local, object);
  held.wait();
  local = 0;
}

void run_as_coroutine(std::span<char> stack, const std::function<void()>& body) {
  thread_local const std::function<void()>* current;
  current = &body;
  ucontext_t home, away;
  getcontext(&away);
  away.uc_stack = {stack.data(), 0, stack.size()};
  away.uc_link = &home;
  makecontext(&away, [] { (*current)(); }, 0);
  swapcontext(&home, &away);
}

// The objects that the stacks and registers point to, or nothing if the visit was incomplete.
std::optional<std::bitset<kObjects>> search_stacks() {
  scan::prepare();
  const os::Hold hold(scan::lock());
  std::bitset<kObjects> found;
  if (!scan::stop_threads()) return std::nullopt;
  const bool complete = scan::for_each_stack([&](scan::Words words) {
    for (const uintptr_t word : words)
      for (size_t object = 0; object < kObjects; ++object)
        if (~word == hidden(object)) found[object] = true;
  });
  scan::resume_threads();
  return complete ? std::optional(found) : std::nullopt;
}

TEST(Threads, StacksAndRegistersAreRoots) {
  const Held stack([](Held& held) { hold_on_stack(held, 20); });
  const Held general([](Held& held) { hold_flipped(hidden(21), held.ready, held.done); });
  const Held vector([](Held& held) { hold_flipped_in_vector(hidden(22), held.ready, held.done); });
  Probe probe;
  ASSERT_TRUE(probe.scan());
  EXPECT_EQ(probe.marks.to_ulong() >> 20 & 15, 0b0111U);

  static uintptr_t global;
  volatile uintptr_t local = 0;
  plant(&local, 23);
  plant(&global, 24);
  EXPECT_EQ(search_stacks().value().to_ulong() >> 20 & 31, 0b01111U);
}

TEST(Threads, AlternateAndCoroutineStacks) {
  static Held* in_handler;
  const Held alternate([](Held& held) {
    static std::array<char, 256 * kKiB> memory;
    const stack_t stack{memory.data(), 0, memory.size()};
    sigaltstack(&stack, nullptr);
    struct sigaction action{};
    action.sa_handler = [](int) { hold_on_stack(*in_handler, 26); };
    action.sa_flags = SA_ONSTACK;
    sigfillset(&action.sa_mask);
    sigaction(SIGUSR1, &action, nullptr);
    volatile uintptr_t interrupted = 0;
    plant(&interrupted, 25);
    in_handler = &held;
    raise(SIGUSR1);
  });
  // The frame that holds the pointer lies below the coroutine's stack, in the same mapping.
  const Held nested([](Held& held) {
    std::array<char, 128 * kKiB> stack;
    [&] [[gnu::noinline]] () {
      volatile uintptr_t suspended = 0;
      plant(&suspended, 27);
      run_as_coroutine(stack, [&] { hold_on_stack(held, 28); });
    }();
  });
  Probe probe;
  ASSERT_TRUE(probe.scan());
  EXPECT_EQ(probe.marks.to_ulong() >> 25 & 31, 0b01111U);
  EXPECT_FALSE(search_stacks());
}

TEST(Threads, NoneRunsWhileStopped) {
  std::atomic<uint64_t> ticks = 0;
  std::vector<std::jthread> starters;
  for (int index = 0; index < 3; ++index) {
    starters.emplace_back([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        std::thread([] {}).detach();
        std::thread([&] {
          for (int tick = 0; tick < 2000; ++tick) ++ticks;
        }).join();
      }
    });
  }
  int stops = 0;
  for (int round = 0; round < 200; ++round) {
    usleep(200);
    const os::Hold hold(scan::lock());
    if (!scan::stop_threads()) continue;
    const uint64_t before = ticks;
    usleep(300);
    const uint64_t after = ticks;
    scan::resume_threads();
    ASSERT_EQ(before, after);
    ++stops;
  }
  EXPECT_GT(stops, 180);
}

TEST(Threads, HundredsThatBlockAllSignals) {
  constexpr int kCount = 300;
  std::latch started(kCount), finish(1);
  std::vector<std::jthread> threads;
  for (int index = 0; index < kCount; ++index) {
    threads.emplace_back([&] {
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_SETMASK, &all, nullptr);
      started.count_down();
      finish.wait();
    });
  }
  started.wait();
  const os::Hold hold(scan::lock());
  const bool stopped = scan::stop_threads();
  const size_t count = scan::stopped_thread_count();
  scan::resume_threads();
  finish.count_down();
  EXPECT_TRUE(stopped);
  EXPECT_EQ(count, kCount);
}

void block_stop_signal() {
  const uint64_t all = ~uint64_t{0};
  syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, nullptr, sizeof(all));
}

TEST(Threads, OneThatCannotStopFailsTheScan) {
  Probe probe;
  {
    const Held deaf([](Held& held) { block_stop_signal(), held.wait(); });
    EXPECT_FALSE(probe.scan());
    EXPECT_FALSE(probe.swept_as_complete);
  }
  const Held other([](Held& held) { held.wait(); });
  EXPECT_TRUE(probe.scan());
}

// Waits on `word` as a wrapper of libc's function would.
void wait_parked(const std::atomic<uint32_t>& word, bool bears_signals) {
  const os::Parked parked{{}, {}, os::stack_pointer(), bears_signals};
  os::park(parked);
  while (word == 0) os::wait_while(word, 0);
  os::unpark();
}

// A thread that is parked by the time that this has been made.
class Sleeper {
 public:
  explicit Sleeper(bool bears_signals = false)
      : thread([=, this] {
          os::start_keeping_records();
          record = os::enrol();
          wait_parked(word, bears_signals);
          has_gone_on = true;
        }) {
    while (record == nullptr || !os::is_parked(*record)) std::this_thread::yield();
  }
  ~Sleeper() { wake(); }

  void wake() {
    word = 1;
    os::wake_all(word);
  }

  std::atomic<uint32_t> word = 0;
  std::atomic<os::ThreadRecord*> record = nullptr;
  std::atomic<bool> has_gone_on = false;
  std::jthread thread;
};

TEST(Threads, ParkedOneNeitherGoesOnNorRunsAHandlerWhileStopped) {
  static std::atomic<bool> has_handled = false;
  signal(SIGUSR1, [](int) { has_handled = true; });
  os::start_gating_handlers();
  Sleeper woken;
  Sleeper signalled;
  const os::Hold hold(scan::lock());
  ASSERT_TRUE(scan::stop_threads());
  woken.wake();
  pthread_kill(signalled.thread.native_handle(), SIGUSR1);
  usleep(50'000);
  const bool has_run = woken.has_gone_on || has_handled;
  scan::resume_threads();
  EXPECT_FALSE(has_run);
  while (!woken.has_gone_on || !has_handled) std::this_thread::yield();
}

TEST(Threads, HandlerWithNoGateEndsTheTrustInParking) {
  os::start_gating_handlers();
  const Sleeper sleeper;
  Probe probe;
  ASSERT_TRUE(probe.scan());
  EXPECT_TRUE(os::is_parked(*sleeper.record));
  signal(SIGUSR2, [](int) {});
  ASSERT_TRUE(probe.scan());
  EXPECT_FALSE(os::is_parked(*sleeper.record));
  EXPECT_FALSE(os::has_ungated_handler());
}

TEST(Threads, JobIsSharedWithParkedOne) {
  if (os::usable_processors() < 2) GTEST_SKIP() << "one processor";
  os::start_gating_handlers();
  const Sleeper sleeper(true);
  const os::Hold hold(scan::lock());
  ASSERT_TRUE(scan::stop_threads());
  std::atomic<int> started = 0;
  std::atomic<int> finished = 0;
  for (int round = 1; round <= 3; ++round) {
    scan::share_among_stopped([&] {
      for (++started; started < 2 * round;) sched_yield();
      ++finished;
    });
    if (finished != 2 * round) break;
  }
  scan::resume_threads();
  EXPECT_EQ(finished, 6);
}

TEST(Threads, SetuidStillReachesEveryThread) {
  Probe probe;
  const Held setter([](Held& held) {
    for (held.ready = true; !held.done;) EXPECT_EQ(setuid(getuid()), 0);
  });
  const Held bystander([](Held& held) { held.wait(); });
  for (int round = 0; round < 30; ++round) EXPECT_TRUE(probe.scan());
}

TEST(Threads, BlockedReadIsRestarted) {
  int ends[2];
  ASSERT_EQ(pipe(ends), 0);
  const Held reader([&](Held& held) {
    held.ready = true;
    char byte = 0;
    EXPECT_EQ(read(ends[0], &byte, 1), 1);
  });
  Probe probe;
  for (int round = 0; round < 5; ++round) {
    usleep(1000);
    EXPECT_TRUE(probe.scan());
  }
  EXPECT_EQ(write(ends[1], "x", 1), 1);
}

TEST(Threads, SignalDuringAStopEndsARestartedRead) {
  if (std::string_view(CLING_QUOTE_VALUE(CLING_PROCESSOR)) != "x86_64")
    GTEST_SKIP() << "a restarted call looks like one that has yet to begin";
  struct sigaction action{};
  action.sa_handler = [](int) {};
  sigaction(SIGUSR1, &action, nullptr);
  for (const bool has_gates : {false, true}) {
    if (has_gates) os::start_gating_handlers();
    int ends[2];
    ASSERT_EQ(pipe(ends), 0);
    std::atomic<int> id = 0;
    std::jthread reader([&] {
      char byte = 0;
      id = os::thread_id();
      EXPECT_EQ(read(ends[0], &byte, 1), -1);
    });
    for (int call = -1; call != SYS_read; usleep(1000))
      if (!(std::ifstream("/proc/self/task/" + std::to_string(id) + "/syscall") >> call)) call = -1;
    const os::Hold hold(scan::lock());
    ASSERT_TRUE(scan::stop_threads());
    syscall(SYS_tgkill, getpid(), id.load(), SIGUSR1);
    scan::resume_threads();
  }
}

TEST(Threads, KernelWorkersAreNotAwaited) {
  io_uring_params parameters{};
  parameters.flags = IORING_SETUP_SQPOLL;
  if (syscall(SYS_io_uring_setup, 4, &parameters) < 0) GTEST_SKIP() << "no io_uring here";
  const Held other([](Held& held) { held.wait(); });
  ASSERT_EQ(os::thread_count(), 3);
  Probe probe;
  EXPECT_TRUE(probe.scan());
  EXPECT_TRUE(probe.scan());
}

int status_of_child(void (*body)()) {
  const pid_t child = fork();
  if (child == 0) body(), _exit(1);
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

TEST(Threads, MainThreadMayHaveExited) {
  EXPECT_EQ(status_of_child([] {
              static uintptr_t global = 1;
              static Probe probe;
              plant(&global, 30);
              std::thread([] {
                while (os::state_of_thread(getpid()) != os::ThreadState::kInert) usleep(1000);
                _exit(probe.finds(30) && probe.finds(30) ? 0 : 1);
              }).detach();
              syscall(SYS_exit, 0);
            }),
            0);
}

TEST(Threads, PendingStopSignalDoesNotSurviveExec) {
  EXPECT_EQ(status_of_child([] {
              const Held runner([](Held& held) {
                block_stop_signal();
                held.wait();
                // Python unblocks the signal, which would then kill it.
                execl("/usr/bin/python3", "python3", "-Sc",
                      "import _signal; _signal.pthread_sigmask(_signal.SIG_SETMASK, [])", nullptr);
              });
              Probe().scan();
            }),
            0);
}

TEST(Threads, ForkWhileStopped) {
  const Held other([](Held& held) { held.wait(); });
  scan::lock().lock();
  ASSERT_TRUE(scan::stop_threads());
  const int status = status_of_child([] {
    scan::resume_threads();
    scan::lock().unlock();
    _exit(Probe().scan() ? 0 : 1);
  });
  scan::resume_threads();
  scan::lock().unlock();
  EXPECT_EQ(status, 0);
}

// The parent's threads run on in the same memory, and the child cannot stop them.
TEST(Threads, ChildOfVforkDoesNotScan) {
  const Held other([](Held& held) { held.wait(); });
  Probe probe;
  const pid_t child = vfork();  // NOLINT(bugprone-unsafe-functions)
  if (child == 0) _exit(probe.scan() ? 1 : 0);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace cling
