// Filters on system calls.
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

#include <csignal>
#include <cstddef>
#include <initializer_list>
#include <vector>

#include "support/case.h"

using Filter = std::vector<sock_filter>;

inline sock_filter load(uint32_t offset) { return BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset); }
inline sock_filter answer(uint32_t action) { return BPF_STMT(BPF_RET | BPF_K, action); }

inline sock_filter skip_unless(uint16_t test, uint32_t value, uint8_t count) {
  return BPF_JUMP(uint16_t(BPF_JMP | test | BPF_K), value, 0, count);
}

// Completes and installs `filter`, for the calling thread only. Any other call fails the case.
inline void allow_only(std::initializer_list<int> calls, Filter& filter) {
  struct sigaction action = {};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int, siginfo_t* info, void*) {
    fail("the allocator made system call %d", info->si_syscall);
  };
  sigaction(SIGSYS, &action, nullptr);

  filter.push_back(load(offsetof(seccomp_data, nr)));
  for (int call : calls)
    filter.insert(filter.end(), {skip_unless(BPF_JEQ, call, 1), answer(SECCOMP_RET_ALLOW)});
  filter.push_back(answer(SECCOMP_RET_TRAP));

  sock_fprog program = {uint16_t(filter.size()), filter.data()};
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0,
        "setup: cannot install the filter");
}
