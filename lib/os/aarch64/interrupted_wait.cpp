// The result of a system call overwrites its first argument, so none can be made again.

#include "os/interrupted_wait.h"

#include <sys/syscall.h>

#include <algorithm>
#include <iterator>

namespace cling::os {

bool is_wait(long number) {
  // Older headers lack these.
  constexpr uint16_t kIoPgetevents = 292;
  constexpr uint16_t kIoUringEnter = 426;
  constexpr uint16_t kEpollPwait2 = 441;
  static constexpr uint16_t kWaits[] = {
      SYS_futex,        SYS_nanosleep,   SYS_clock_nanosleep, SYS_ppoll,
      SYS_pselect6,     SYS_epoll_pwait, SYS_rt_sigsuspend,   SYS_rt_sigtimedwait,
      SYS_msgrcv,       SYS_msgsnd,      SYS_semop,           SYS_semtimedop,
      SYS_read,         SYS_readv,       SYS_recvfrom,        SYS_recvmsg,
      SYS_recvmmsg,     SYS_accept,      SYS_accept4,         SYS_connect,
      SYS_write,        SYS_writev,      SYS_sendto,          SYS_sendmsg,
      SYS_sendmmsg,     SYS_sendfile,    SYS_splice,          SYS_getrandom,
      SYS_io_getevents, kIoPgetevents,   kIoUringEnter,       kEpollPwait2};
  return std::ranges::find(kWaits, number) != std::end(kWaits);
}

void continue_interrupted_wait(ucontext_t& /*context*/, uint64_t /*nanoseconds*/) {}
void let_handler_end_wait(int /*number*/, ucontext_t& /*context*/) {}

}  // namespace cling::os
