#include "os/threads.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <climits>
#include <ctime>

#include "os/emulator.h"
#include "os/extent.h"
#include "os/processor.h"
#include "os/stop_signal.h"

namespace cling::os {
namespace {

constexpr std::string_view kTasks = "/proc/self/task/";

std::array<char, 48> path_of(int thread, std::string_view name) {
  std::array<char, 48> path{};
  char* digits = std::copy(kTasks.begin(), kTasks.end(), path.begin());
  std::copy(name.begin(), name.end(), std::to_chars(digits, digits + 16, thread).ptr);
  return path;
}

// The value of a line of a thread's status, which is empty if there is no such line.
std::string_view find_in_status(const char* path, std::string_view key, std::span<char> buffer) {
  LineReader status(path, buffer);
  while (std::optional<std::string_view> line = status.next())
    if (take_field(*line, '\t') == key) return *line;
  return {};
}

// The line has an ID for each namespace, from that of /proc inward.
std::string_view find_ids(const char* path, std::span<char> buffer) {
  return find_in_status(path, "NSpid:", buffer);
}

[[gnu::noinline]] int innermost_id_of(int name) {
  std::array<char, 128> buffer;
  std::string_view ids = find_ids(path_of(name, "/status").data(), buffer);
  ids.remove_prefix(ids.rfind('\t') + 1);
  return static_cast<int>(take_number(ids, 10));
}

[[gnu::noinline]] int name_in_proc(int thread) {
  if (!is_proc_of_outer_namespace()) return thread;
  ThreadList list;
  while (const std::optional<int> id = list.next())
    if (*id == thread) return list.name();
  return 0;
}

uint64_t read_signal_set(int name, std::string_view key, std::span<char> buffer) {
  std::string_view digits = find_in_status(path_of(name, "/status").data(), key, buffer);
  return take_number(digits, 16);
}

}  // namespace

int process_id() { return static_cast<int>(system_call(SYS_getpid)); }
int thread_id() { return static_cast<int>(system_call(SYS_gettid)); }

bool is_borrowing_thread() {
  // An emulator makes a fork of a vfork, and may fail to tell libc the ID of a child.
  if (host().is_emulator) return false;
  // A thread's clock is named after the ID that libc has on record for it.
  clockid_t clock = 0;
  return pthread_getcpuclockid(pthread_self(), &clock) != 0 || ~(clock >> 3) != thread_id();
}

std::optional<size_t> thread_count() {
  struct stat status{};
  // A directory has two links, and one for each directory within.
  if (system_call(SYS_newfstatat, static_cast<uintptr_t>(AT_FDCWD), address_of(kTasks.data()),
                  address_of(&status)) != 0 ||
      status.st_nlink <= 2 + host().thread_count)
    return std::nullopt;
  return status.st_nlink - 2 - host().thread_count;
}

bool thread_exists(int process, int thread) {
  return system_call(SYS_tgkill, process, thread, 0) != -ESRCH;
}

size_t usable_processors() {
  std::array<uint64_t, 16> set{};
  // The kernel refuses a set that is too small for the machine.
  if (system_call(SYS_sched_getaffinity, 0, sizeof(set), address_of(set.data())) == -EINVAL)
    return sizeof(set) * CHAR_BIT;
  size_t total = 0;
  for (uint64_t word : set)
    for (; word != 0; word &= word - 1) ++total;
  return std::max<size_t>(total, 1);
}

bool is_proc_of_outer_namespace() {
  std::array<char, 128> buffer;
  return find_ids("/proc/self/status", buffer).find('\t') != std::string_view::npos;
}

ThreadState state_of_thread(int thread) {
  const int name = name_in_proc(thread);
  std::array<char, 256> buffer{};
  const long length =
      ProcFile(path_of(name, "/stat").data()).read(std::as_writable_bytes(std::span(buffer)));
  std::string_view fields(buffer.data(), static_cast<size_t>(std::max(length, 0L)));
  // The thread's name may hold any character.
  const size_t name_end = fields.rfind(") ");
  if (name_end == std::string_view::npos) return ThreadState::kResponsive;
  fields.remove_prefix(name_end + 2);
  const std::string_view state = take_field(fields);
  for (int skipped = 0; skipped < 5; ++skipped) take_field(fields);
  constexpr uint64_t kIoWorkerFlag = 0x10;
  if (state == "Z" || (take_number(fields, 10) & kIoWorkerFlag) != 0) return ThreadState::kInert;
  const bool is_asleep = state == "S";
  const bool is_runnable = state == "R";
  // qemu-user gives the program's signal 33 one of the host's numbers 35 to 37, by its version.
  const uint64_t bits = host().is_emulator ? uint64_t{7} << 34 : uint64_t{1} << (kStopSignal - 1);
  const bool is_blocked = (read_signal_set(name, "SigBlk:", buffer) & bits) == bits;
  // It may have taken the signal from the kernel, and be keeping it from the program.
  if (host().is_emulator && is_blocked && is_asleep) return ThreadState::kDeaf;
  if ((read_signal_set(name, "SigPnd:", buffer) & bits) == 0) return ThreadState::kResponsive;
  if (is_blocked) return is_asleep ? ThreadState::kDeaf : ThreadState::kDetained;
  return is_asleep || is_runnable ? ThreadState::kRunnable : ThreadState::kDetained;
}

std::optional<int> ThreadList::next() {
  for (;;) {
    if (unread_.empty()) {
      const long length = system_call(SYS_getdents64, directory_.descriptor(),
                                      address_of(buffer_.data()), buffer_.size());
      if (length <= 0) return std::nullopt;
      unread_ = {buffer_.data(), static_cast<size_t>(length)};
    }
    const auto* entry = reinterpret_cast<const dirent*>(unread_.data());
    unread_ = unread_.subspan(entry->d_reclen);
    std::string_view name = entry->d_name;
    name_ = static_cast<int>(take_number(name, 10));
    if (name_ == 0) continue;
    ++listed_;
    if (listed_ != 1 && listed_ <= 1 + host().thread_count) continue;
    if (const int id = is_proc_outer_ ? innermost_id_of(name_) : name_; id != 0) return id;
  }
}

void wait_while(const std::atomic<uint32_t>& word, uint32_t value) {
  system_call(SYS_futex, address_of(&word), kFutexWait, value);
}

void wait_a_millisecond_while(const std::atomic<uint32_t>& word, uint32_t value) {
  constexpr timespec kMillisecond{0, 1'000'000};
  system_call(SYS_futex, address_of(&word), kFutexWait, value, address_of(&kMillisecond));
}

void sleep_a_millisecond() {
  const std::atomic<uint32_t> unchanging = 0;
  wait_a_millisecond_while(unchanging, 0);
}

void wake(const std::atomic<uint32_t>& word, uint32_t count) {
  system_call(SYS_futex, address_of(&word), kFutexWake, count);
}

void wake_all(const std::atomic<uint32_t>& word) { wake(word, INT_MAX); }

}  // namespace cling::os
