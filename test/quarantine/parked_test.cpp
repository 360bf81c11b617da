// A thread that waits in libc gets no signal, and a scan still finds its pointers.
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "quarantine/dangling.h"

namespace cling {
namespace {

// The pointer lives across a call, so it is in a register that the call preserves.
[[gnu::noinline]] void hold_in_wait(Hidden address, std::atomic<bool>& is_holding, int descriptor) {
  char* pointer = address.reveal();
  is_holding = true;
  pollfd input{descriptor, POLLIN, 0};
  poll(&input, 1, -1);
  asm volatile("" : : "r"(pointer));
}

TEST(Parked, RegistersAreRootsAndNoSignalIsNeeded) {
  Victim victim(64);
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  std::atomic<bool> is_holding = false;
  std::thread holder([&] {
    // libc's functions would leave the stop signal out.
    const uint64_t all = ~uint64_t{0};
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, nullptr, sizeof(all));
    hold_in_wait(victim.address, is_holding, ends[0]);
  });
  while (!is_holding) std::this_thread::yield();
  victim.free();
  const cling_stats before = statistics();
  EXPECT_FALSE(victim.comes_back());
  EXPECT_GT(statistics().scans, before.scans);
  EXPECT_EQ(statistics().failed_scans, before.failed_scans);
  close(ends[1]);
  holder.join();
}

}  // namespace
}  // namespace cling
