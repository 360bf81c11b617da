// The actions of signals, and what a handler of SIGSEGV is told.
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

using Handler = void (*)(int, siginfo_t*, void*);

// The kernel's form of an action.
struct KernelAction {
  Handler handler;
  uint64_t flags;
  uintptr_t restorer;
  uint64_t mask;
};

// Works for the signals that libc refuses too. Returns 0, or the negated error number.
long exchange_kernel_action(int number, const KernelAction* wanted, KernelAction* old);

// These three bypass every interposer, ours included. The first is sigaction. The others put in and
// take out the gates of os/gates.h.
int exchange_action(int number, const SignalAction* action, SignalAction* old_action);
SignalAction fault_action();
void set_fault_action(const SignalAction& action);

// As sigprocmask, with the kernel's form of a mask. Returns the old one.
uint64_t change_mask(int how, uint64_t mask);
// For the calling thread. Returns whether the signal was blocked before.
bool set_blocked(int number, bool is_blocked);

// False for a signal that a process sent, and for a fault that has no address.
bool is_page_fault(const siginfo_t& info);
// The arguments are those of a handler, for a page fault.
Access faulting_access(const siginfo_t& info, const void* context);

// Queues the same signal, with the same details, for the calling thread.
void send_again(const siginfo_t& info);

}  // namespace os
}  // namespace cling
