#include "os/whoami.h"

#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "os/processor.h"
#include "os/threads.h"

namespace cling::os {
namespace {

// Written while there is one thread.
constinit unsigned recorded_process = 0;

// A thread's clock is named after the ID that libc has on record for it.
unsigned recorded_thread() {
  clockid_t clock = 0;
  return pthread_getcpuclockid(pthread_self(), &clock) == 0 ? ~(clock >> 3) : 0;
}

// A line has one ID for each namespace, and the last is the one that the process knows.
unsigned last_number(std::string_view line) {
  uint64_t number = 0;
  while (!line.empty()) number = take_number(line, 10, '\t');
  return static_cast<unsigned>(number);
}

}  // namespace

std::optional<Identity> identity_from_proc() {
  Identity identity{};
  std::array<char, 512> buffer{};
  LineReader status("/proc/thread-self/status", buffer);
  while (std::optional<std::string_view> line = status.next()) {
    const std::string_view field = take_field(*line, '\t');
    if (field == "Tgid:" || field == "NStgid:") identity.process = last_number(*line);
    if (field == "Pid:" || field == "NSpid:") identity.thread = last_number(*line);
  }
  if (identity.process == 0 || identity.thread == 0) return std::nullopt;
  const long length =
      ProcFile("/proc/thread-self/comm").read(std::as_writable_bytes(std::span(identity.name)));
  // It ends with a newline.
  if (length > 0) identity.name[static_cast<size_t>(length) - 1] = '\0';
  return identity;
}

Identity identity_from_calls() {
  Identity identity{static_cast<unsigned>(process_id()), static_cast<unsigned>(thread_id()), {}};
  system_call(SYS_prctl, PR_GET_NAME, address_of(identity.name.data()));
  // A sandbox may refuse them.
  return static_cast<int>(identity.process | identity.thread) < 0 ? identity_on_record() : identity;
}

Identity identity_on_record() {
  const unsigned thread = recorded_thread();
  return {is_single_threaded() ? thread : recorded_process, thread, {}};
}

void record_process() { recorded_process = recorded_thread(); }

}  // namespace cling::os
