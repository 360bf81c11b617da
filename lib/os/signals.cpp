#include "os/signals.h"

#include <sys/syscall.h>

#include "os/context.h"
#include "os/extent.h"
#include "os/gates.h"
#include "os/processor.h"

// libc's other name for sigaction. It supplies the return path that unwinders know.
extern "C" [[gnu::visibility("default")]] int __sigaction(int, const cling::SignalAction*,
                                                          cling::SignalAction*);

namespace cling::os {

long exchange_kernel_action(int number, const KernelAction* wanted, KernelAction* old) {
  return system_call(SYS_rt_sigaction, number, address_of(wanted), address_of(old),
                     sizeof(uint64_t));
}

int exchange_action(int number, const SignalAction* action, SignalAction* old_action) {
  return __sigaction(number, action, old_action);
}

SignalAction fault_action() {
  SignalAction action{};
  __sigaction(SIGSEGV, nullptr, &action);
  return without_gate(action);
}

void set_fault_action(const SignalAction& action) {
  const SignalAction gated = with_gate(action);
  __sigaction(SIGSEGV, &gated, nullptr);
}

uint64_t change_mask(int how, uint64_t mask) {
  uint64_t old = 0;
  system_call(SYS_rt_sigprocmask, how, address_of(&mask), address_of(&old), sizeof(mask));
  return old;
}

bool set_blocked(int number, bool is_blocked) {
  const uint64_t bit = uint64_t{1} << (number - 1);
  return (change_mask(is_blocked ? SIG_BLOCK : SIG_UNBLOCK, bit) & bit) != 0;
}

bool is_page_fault(const siginfo_t& info) {
  return info.si_code == SEGV_MAPERR || info.si_code == SEGV_ACCERR;
}

Access faulting_access(const siginfo_t& info, const void* context) {
  const auto& registers = *static_cast<const ucontext_t*>(context);
  return {without_tag(address_of(info.si_addr)), instruction_of(registers), is_writing(registers)};
}

void send_again(const siginfo_t& info) {
  system_call(SYS_rt_tgsigqueueinfo, static_cast<uintptr_t>(system_call(SYS_getpid)),
              static_cast<uintptr_t>(system_call(SYS_gettid)),
              static_cast<uintptr_t>(info.si_signo), address_of(&info));
}

}  // namespace cling::os
