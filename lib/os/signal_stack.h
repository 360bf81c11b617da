// The stop signal's frame needs more room than a small fibre or a small alternate stack has. So a
// thread with a record has the record's stack as its alternate stack, unless the program gives it
// one that is large enough. The program sees only what it has set.
#pragma once

#include <csignal>
#include <cstddef>

#include "os/extent.h"

namespace cling::os {

// The program's handlers with SA_ONSTACK run on it too.
inline constexpr size_t kSignalStackSize = 64 * kKiB;

// For a thread that has just got its record.
void provide_signal_stack();

// As sigaltstack. Returns 0, or the negated error number.
long exchange_signal_stack(const stack_t* wanted, stack_t* old);

// For a handler. Its return would otherwise bring back the alternate stack that it found.
void keep_signal_stack(stack_t& restored);

}  // namespace cling::os
