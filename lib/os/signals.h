// The action for SIGSEGV, and what its handler is told.
#pragma once

#include <csignal>
#include <cstdint>

namespace cling {

using SignalAction = struct sigaction;

// A load, store or jump that the processor refused.
struct Access {
  uintptr_t address;
  uintptr_t instruction;
  bool is_write;
};

namespace os {

// These two bypass every interposer, ours included.
SignalAction fault_action();
void set_fault_action(const SignalAction& action);

// False for a signal that a process sent, and for a fault that has no address.
bool is_page_fault(const siginfo_t& info);
// The arguments are those of a handler, for a page fault.
Access faulting_access(const siginfo_t& info, const void* context);

// Queues the same signal, with the same details, for the calling thread.
void send_again(const siginfo_t& info);

}  // namespace os
}  // namespace cling
