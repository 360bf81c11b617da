#include "os/signal_stack.h"

#include <sys/auxv.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>

#include "os/stop_signal.h"
#include "os/thread_records.h"

namespace cling::os {
namespace {

// What the program has set, for as long as the kernel has ours in its place.
constinit thread_local stack_t replaced{};

long exchange_in_kernel(const stack_t* wanted, stack_t* old) {
  return system_call(SYS_sigaltstack, address_of(wanted), address_of(old));
}

bool is_ours(const stack_t& stack) {
  return address_of(stack.ss_sp) == own_record->signal_stack().begin;
}

// The stop signal may come while a handler of the program's runs there.
bool is_large_enough(const stack_t& stack) {
  constexpr unsigned long kSizeOfFrame = 51;  // AT_MINSIGSTKSZ, which older kernels do not give.
  constexpr size_t kUsualFrame = 4 * kKiB;
  constexpr size_t kForHandlers = 4 * kKiB;
  const size_t frame = std::max<size_t>(getauxval(kSizeOfFrame), kUsualFrame);
  return stack.ss_size >= 2 * frame + kForHandlers;
}

}  // namespace

void provide_signal_stack() {
  stack_t found{};
  if (exchange_in_kernel(nullptr, &found) != 0 || is_ours(found)) return;
  // getauxval sets errno if it finds nothing.
  const int saved_errno = errno;
  const bool is_kept = is_large_enough(found);
  errno = saved_errno;
  if (is_kept) return;
  const Extent ours = own_record->signal_stack();
  const stack_t stack{pointer_to(ours.begin), found.ss_flags & ~(SS_DISABLE | SS_ONSTACK),
                      ours.size()};
  if (exchange_in_kernel(&stack, nullptr) == 0) replaced = found;
}

// The kernel has the program's stack for a moment, and so judges the arguments.
long exchange_signal_stack(const stack_t* wanted, stack_t* old) {
  if (own_record == nullptr) return exchange_in_kernel(wanted, old);
  const uint64_t mask = block_asynchronous_signals();
  const long result = exchange_in_kernel(wanted, old);
  if (result == 0 && old != nullptr && is_ours(*old)) {
    const int is_in_use = replaced.ss_size != 0 ? old->ss_flags & SS_ONSTACK : 0;
    *old = replaced;
    old->ss_flags |= is_in_use;
  }
  // The child of a vfork must not change what its parent sees.
  if (wanted != nullptr && are_records_of_this_process()) provide_signal_stack();
  restore_signal_mask(mask);
  return result;
}

void keep_signal_stack(stack_t& restored) { exchange_in_kernel(nullptr, &restored); }

}  // namespace cling::os
