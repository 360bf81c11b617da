#include "os/interrupted_wait.h"

#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <iterator>
#include <optional>

#include "os/context.h"
#include "os/gates.h"
#include "os/pages.h"
#include "os/processor.h"
#include "os/stop_signal.h"
#include "os/x86_64/call_number.h"
#include "os/x86_64/rest_of_wait.h"

// It takes the place of the return from a system call, and like that changes only rax, rcx and r11.
// These bring it the return address and the last two words of an InterruptedCall.
extern "C" [[gnu::visibility("hidden")]] void cling_resume_wait();

asm(R"(
  .pushsection .text
  .type cling_resume_wait, @function
  .hidden cling_resume_wait
  .globl cling_resume_wait
cling_resume_wait:
  .cfi_startproc
  .cfi_def_cfa_offset 0
  .cfi_register %rip, %rcx
  lea -128(%rsp), %rsp
  .cfi_def_cfa_offset 128
  push %rcx
  .cfi_def_cfa_offset 136
  .cfi_offset %rip, -136
  pushfq
  .cfi_def_cfa_offset 144
  push %rbp
  .cfi_def_cfa_offset 152
  .cfi_offset %rbp, -152
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  .irp name, r11, rax, r9, r8, r10, rdx, rsi, rdi
  push %\name
  .endr
  mov %rsp, %rdi
  and $-16, %rsp
  call cling_wait_again
  lea -64(%rbp), %rsp
  .irp name, rdi, rsi, rdx, r10, r8, r9
  pop %\name
  .endr
  xor %ecx, %ecx
  leave
  .cfi_def_cfa %rsp, 144
  .cfi_restore %rbp
  popfq
  .cfi_def_cfa_offset 136
  pop %r11
  .cfi_def_cfa_offset 128
  .cfi_register %rip, %r11
  lea 128(%rsp), %rsp
  .cfi_def_cfa_offset 0
  notrack jmp *%r11
  .cfi_endproc
  .size cling_resume_wait, . - cling_resume_wait
  .popsection
)");

namespace cling::os {
namespace {

// The instruction of a system call leaves its return address in rcx.
bool has_just_failed_with_eintr(const ucontext_t& context) {
  const auto& registers = context.uc_mcontext.gregs;
  return registers[REG_RAX] == -EINTR && registers[REG_RCX] == registers[REG_RIP];
}

// Stands in r11, which the call overwrites, while a call that the stop signal has rewound has yet
// to start again.
constexpr greg_t kRewoundByStop = 0x0c11'4657'0957'0957;

// These are the calls that SA_RESTART restarts, and that a handler without it ends.
bool is_rewound_wait(const ucontext_t& context) {
  static constexpr uint16_t kOthers[] = {SYS_wait4, SYS_waitid,       SYS_flock,
                                         SYS_fcntl, SYS_open,         SYS_openat,
                                         SYS_ioctl, SYS_mq_timedsend, SYS_mq_timedreceive};
  constexpr greg_t kWaitWithBits = 9;
  const auto& registers = context.uc_mcontext.gregs;
  const uintptr_t call = instruction_of(context);
  if (registers[REG_RCX] != registers[REG_RIP] + 2 || !is_readable(call) ||
      !is_readable(call + 1) || pointer_to<uint8_t>(call)[0] != 0x0f ||
      pointer_to<uint8_t>(call)[1] != 0x05)
    return false;
  const greg_t number = registers[REG_RAX];
  const greg_t operation = registers[REG_RSI] & 0x7f;
  if (number == SYS_futex) return operation == 0 || operation == kWaitWithBits;
  return is_wait(number) || std::ranges::find(kOthers, number) != std::end(kOthers);
}

// The kernel would have done this, had that signal come without ours.
void end_unless_restarted(int number, ucontext_t& context) {
  KernelAction action{};
  if (exchange_kernel_action(number, nullptr, &action) != 0 || (action.flags & SA_RESTART) != 0)
    return;
  auto& registers = context.uc_mcontext.gregs;
  registers[REG_RAX] = -EINTR;
  registers[REG_RIP] += 2;
  registers[REG_RCX] = 0;
}

// Without gates, a wait cannot learn later that a handler has run. Zero if none is about to.
int signal_for_ungated_handler(const ucontext_t& context) {
  if (are_handlers_gated()) return 0;
  uint64_t pending = 0;
  uint64_t blocked = 0;
  system_call(SYS_rt_sigpending, address_of(&pending), sizeof(pending));
  std::memcpy(&blocked, &context.uc_sigmask, sizeof(blocked));
  for (int number = 1; pending != 0; ++number, pending >>= 1, blocked >>= 1) {
    if ((pending & ~blocked & 1) == 0 || number == kStopSignal) continue;
    KernelAction action{};
    exchange_kernel_action(number, nullptr, &action);
    if (address_of(action.handler) > address_of(SIG_IGN)) return number;
  }
  return 0;
}

}  // namespace

void continue_interrupted_wait(ucontext_t& context, uint64_t nanoseconds) {
  auto& registers = context.uc_mcontext.gregs;
  if (is_rewound_wait(context)) {
    registers[REG_R11] = kRewoundByStop;
    if (const int number = signal_for_ungated_handler(context))
      end_unless_restarted(number, context);
    return;
  }
  if (!has_just_failed_with_eintr(context) || signal_for_ungated_handler(context) != 0) return;
  if (instruction_of(context) == address_of(kAfterWait)) {
    registers[REG_RAX] = kStoppedAgain;
    return;
  }
  const std::optional<long> number = number_of_last_call(context);
  if (!number || !is_wait(*number)) return;
  registers[REG_RAX] = static_cast<greg_t>(uint64_t{handlers_run} << 32) | *number;
  registers[REG_R11] = static_cast<greg_t>(nanoseconds);
  registers[REG_RIP] = static_cast<greg_t>(address_of(cling_resume_wait));
}

void let_handler_end_wait(int number, ucontext_t& context) {
  auto& registers = context.uc_mcontext.gregs;
  if (Extent{address_of(kBeforeWait), address_of(kAfterWait)}.contains(instruction_of(context))) {
    registers[REG_RIP] = static_cast<greg_t>(address_of(kBeforeWait));
  } else if (registers[REG_R11] == kRewoundByStop && is_rewound_wait(context)) {
    end_unless_restarted(number, context);
  } else if (has_just_failed_with_eintr(context)) {
    // A stop signal that comes as the handler returns must not take this EINTR for its own.
    registers[REG_RCX] = 0;
  }
}

}  // namespace cling::os
