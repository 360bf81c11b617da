// What os/interrupted_wait.h has a thread run. It comes between two instructions of the program's,
// so it is compiled to use no vector register.
#pragma once

#include <array>
#include <cstdint>

namespace cling::os {

// As cling_resume_wait pushes it.
struct InterruptedCall {
  std::array<uintptr_t, 6> arguments;
  uint32_t number;
  // The values of os::handlers_run and of the monotonic clock at the interruption.
  uint32_t handlers_run;
  uint64_t nanoseconds;
};

// For a call of which is_wait() is true. Returns what the system call is to return.
long wait_again(const InterruptedCall& call) asm("cling_wait_again");

// Its system call ends at kAfterWait, and its last look at os::handlers_run starts at kBeforeWait.
// NOLINTBEGIN(bugprone-dynamic-static-initializers)
[[gnu::visibility("hidden")]] extern const char kBeforeWait[] asm("cling_before_wait");
[[gnu::visibility("hidden")]] extern const char kAfterWait[] asm("cling_after_wait");
// NOLINTEND(bugprone-dynamic-static-initializers)

// What the stop signal's handler makes of an EINTR there. The kernel returns no such error.
inline constexpr long kStoppedAgain = -512;

}  // namespace cling::os
