#include "os/other_stack.h"

#include <sys/syscall.h>

#include <csignal>

#include "os/processor.h"
#include "os/stop_signal.h"

namespace cling::os {

void call_on_stack_with_signals(uintptr_t top, void (*function)(const void*),
                                const void* argument) {
  stack_t alternate{};
  system_call(SYS_sigaltstack, 0, address_of(&alternate));
  if ((alternate.ss_flags & SS_ONSTACK) == 0) return call_on_stack(top, function, argument);

  alternate.ss_flags &= ~SS_ONSTACK;
  const uint64_t mask = block_asynchronous_signals();
  // The kernel lets a thread change its alternate stack only from outside it.
  call_on_stack(top, [&] {
    stack_t none{};
    none.ss_flags = SS_DISABLE;
    system_call(SYS_sigaltstack, address_of(&none));
    restore_signal_mask(mask);
    function(argument);
    block_asynchronous_signals();
    system_call(SYS_sigaltstack, address_of(&alternate));
  });
  restore_signal_mask(mask);
}

}  // namespace cling::os
