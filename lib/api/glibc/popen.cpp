#include "api/glibc/popen.h"

#include <atomic>
#include <cstdio>
#include <utility>

#include "api/export.h"
#include "api/next_definition.h"
#include "os/sealed.h"
#include "os/threads.h"

extern "C" {
CLING_EXPORT FILE* _IO_popen(const char*, const char*);
CLING_EXPORT void _IO_list_lock();
CLING_EXPORT void _IO_list_unlock();
CLING_EXPORT void _IO_list_resetlock();
}

namespace cling {
namespace {

using OpenPipe = FILE*(const char*, const char*);

// Both waits are bounded, because the waiter may hold the list of streams, which the other side
// needs: fflush(NULL) keeps it while it calls the functions of a stream from fopencookie.
constexpr int kMillisecondsToGiveWay = 1000;
// A call that makes no move for this long is waiting for the list, and so before its own lock.
constexpr int kMillisecondsToFinish = 10'000;

CLING_SEALED constinit Next<OpenPipe> next_popen("popen", _IO_popen);
// Written once, before there is a second thread.
CLING_SEALED constinit OpenPipe* libc_popen = nullptr;

// It grows only under the lock on the list of streams.
constinit std::atomic<uint32_t> calls = 0;
// Another library's popen may call libc's, or fork.
constinit thread_local uint32_t own_calls = 0;
constinit std::atomic<uint32_t> waiting_forks = 0;
constinit thread_local bool has_locked_streams = false;

// Later, dlsym might wait for a thread in dlopen that waits for our caller.
[[gnu::constructor(102)]] void find_next_popen() { next_popen.keep(); }

FILE* call_apart_from_fork(OpenPipe* open_pipe, const char* command, const char* type) {
  for (int waits = 0; own_calls == 0 && waits < kMillisecondsToGiveWay; ++waits) {
    const uint32_t forks = waiting_forks;
    if (forks == 0) break;
    os::wait_a_millisecond_while(waiting_forks, forks);
  }
  _IO_list_lock();
  ++own_calls;
  ++calls;
  _IO_list_unlock();
  FILE* pipe = open_pipe(command, type);
  --calls;
  --own_calls;
  if (waiting_forks != 0) os::wake_all(calls);
  return pipe;
}

// It does not go on to the next definition: that may be an interposer's which looks in libc.
FILE* popen_in_libc(const char* command, const char* type) {
  return call_apart_from_fork(libc_popen, command, type);
}

}  // namespace

void lock_streams_for_fork() {
  ++waiting_forks;
  // Two forks from inside popen must not wait for each other.
  calls -= own_calls;
  _IO_list_lock();
  for (int idle = 0; idle < kMillisecondsToFinish;) {
    const uint32_t seen = calls;
    if (seen == 0) break;
    _IO_list_unlock();
    os::wait_a_millisecond_while(calls, seen);
    _IO_list_lock();
    idle = calls == seen ? idle + 1 : 0;
  }
  has_locked_streams = true;
  if (--waiting_forks == 0) os::wake_all(waiting_forks);
}

void unlock_streams_after_fork(bool is_child) {
  if (!std::exchange(has_locked_streams, false)) return;
  if (!is_child) {
    calls += own_calls;
    return _IO_list_unlock();
  }
  calls = own_calls;
  waiting_forks = 0;
  _IO_list_resetlock();
}

void find_popen_in_libc() { libc_popen = pointer_to<OpenPipe>(find_in_libc("popen")); }

void redirect_popen(const DynamicSymbols& libc) {
  if (libc_popen != nullptr) libc.redirect("popen", address_of(popen_in_libc));
}

}  // namespace cling

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
CLING_INTERPOSER FILE* popen(const char* command, const char* type) {
  return cling::call_apart_from_fork(cling::next_popen.get(), command, type);
}
