// The threads of this process, as the kernel sees them.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "os/libc.h"
#include "os/proc_file.h"

namespace cling::os {

int process_id();
int thread_id();

// Whether the caller runs in a thread's memory without being that thread, as after vfork.
bool is_borrowing_thread();

// Exact at one instant, which a listing is not. Needs /proc, but no descriptor.
std::optional<size_t> thread_count();

// How many processors the caller may run on. At least one.
size_t usable_processors();

bool thread_exists(int process, int thread);

// Says why a thread has not taken the stop signal.
enum class ThreadState : uint8_t {
  // It has none pending, or nothing is known.
  kResponsive,
  // It needs only a processor.
  kRunnable,
  // It runs with the signal blocked, or is stopped, or is in a wait that no signal ends.
  kDetained,
  // It sleeps with the signal blocked.
  kDeaf,
  // It runs no code of the program's: a main thread that has exited, or a worker of io_uring.
  kInert,
};

ThreadState state_of_thread(int thread);

bool is_proc_of_outer_namespace();

// May miss threads while others start or exit.
class ThreadList {
 public:
  bool is_open() const { return directory_.is_open(); }
  // The ID that gettid gives it.
  std::optional<int> next();
  // The last one's name in /proc, which may be of an outer PID namespace.
  int name() const { return name_; }

 private:
  const bool is_proc_outer_ = is_proc_of_outer_namespace();
  ProcFile directory_{"/proc/self/task"};
  alignas(uint64_t) std::array<std::byte, 512> buffer_{};
  std::span<const std::byte> unread_;
  size_t listed_ = 0;
  int name_ = 0;
};

// These may return early. They do not wait unless `word` holds `value`.
void wait_while(const std::atomic<uint32_t>& word, uint32_t value);
void wait_a_millisecond_while(const std::atomic<uint32_t>& word, uint32_t value);
// By the same system call, which sandboxes allow.
void sleep_a_millisecond();
void wake(const std::atomic<uint32_t>& word, uint32_t count);
void wake_all(const std::atomic<uint32_t>& word);

}  // namespace cling::os
