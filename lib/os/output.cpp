#include "os/output.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/syscall.h>

#include <csignal>
#include <ctime>

#include "os/extent.h"
#include "os/processor.h"

namespace cling::os {
namespace {

constexpr uint64_t kWriteSignals = 1U << (SIGPIPE - 1) | 1U << (SIGXFSZ - 1);
constexpr int kFirstOrdinaryDescriptor = 3;

}  // namespace

std::string_view working_directory(std::span<char> buffer) {
  const long size = system_call(SYS_getcwd, address_of(buffer.data()), buffer.size());
  if (size <= 0 || buffer[0] != '/') return {};
  return {buffer.data(), static_cast<size_t>(size) - 1};
}

int create_output(const char* path) {
  // Without O_NONBLOCK, a named pipe that nobody reads would hang the process.
  const long file = system_call(SYS_openat, static_cast<uintptr_t>(AT_FDCWD), address_of(path),
                                O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0666);
  if (file < 0) return static_cast<int>(file);
  system_call(SYS_fcntl, file, F_SETFL, 0);
  system_call(SYS_flock, file, LOCK_EX);
  // It fails for a pipe or a device, which needs none.
  system_call(SYS_ftruncate, file, 0);
  return static_cast<int>(file);
}

int close_output(int descriptor) {
  // A child that another thread has forked meanwhile shares the lock, and would keep it.
  system_call(SYS_flock, descriptor, LOCK_UN);
  return static_cast<int>(-system_call(SYS_close, descriptor));
}

int duplicate(int descriptor) {
  return static_cast<int>(
      system_call(SYS_fcntl, descriptor, F_DUPFD_CLOEXEC, kFirstOrdinaryDescriptor));
}

HarmlessWrites::HarmlessWrites() {
  system_call(SYS_rt_sigprocmask, SIG_BLOCK, address_of(&kWriteSignals), address_of(&old_mask_),
              sizeof old_mask_);
}

HarmlessWrites::~HarmlessWrites() {
  // A signal that the program had blocked itself stays pending for it.
  const uint64_t ours = kWriteSignals & ~old_mask_;
  constexpr timespec kNoTime{};
  while (system_call(SYS_rt_sigtimedwait, address_of(&ours), 0, address_of(&kNoTime), sizeof ours) >
         0) {
  }
  system_call(SYS_rt_sigprocmask, SIG_SETMASK, address_of(&old_mask_), 0, sizeof old_mask_);
}

}  // namespace cling::os
