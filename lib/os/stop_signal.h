// The signal that stops a thread for a scan. It is number 33, which glibc keeps for setuid and musl
// for pthread_cancel. Both leave it out of their masks, so a program can neither block nor handle
// it.
#pragma once

#include <ucontext.h>

#include <cstdint>

#include "os/mangled.h"

namespace cling::os {

inline constexpr int kStopSignal = 33;

// What a signal carries to its handler.
struct StopRequest {
  uint32_t round;
  uint32_t index;
};

// Runs with every signal blocked, on the thread's alternate stack if it has one.
using StopHandler = void (*)(StopRequest request, ucontext_t& context);

// Puts `handler` in front of libc's, which still gets its own signals. Call it before each stop,
// one thread at a time. False if the kernel refuses.
bool install_stop_handler(StopHandler handler);

// Returns 0, or the number of the error.
int send_stop_signal(int process, int thread, StopRequest request);

// A timer that interrupts the thread that created it with the stop signal. A thread has at most two
// at a time. One thread at a time may create one or call install_stop_handler().
class Alarm {
 public:
  using Handler = void (*)(const ucontext_t& interrupted);

  [[nodiscard]] bool create(Handler handler);
  // It rings once.
  void set(uint64_t milliseconds) const;
  // These two do nothing without create(). The child of a fork has no timer to destroy.
  void destroy();
  void forget();

 private:
  int timer_ = -1;
  Mangled<Handler>* slot_ = nullptr;
};

// Blocks all signals but those that an instruction raises, and returns the mask that was in force.
uint64_t block_asynchronous_signals();
void restore_signal_mask(uint64_t mask);

}  // namespace cling::os
