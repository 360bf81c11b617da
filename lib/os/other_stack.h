#pragma once

#include <cstdint>

#include "support/callback.h"

namespace cling::os {

// As call_on_stack(), for a long call with signals open. The caller may be a handler on the
// alternate stack, where the kernel would then start another handler over its frames.
void call_on_stack_with_signals(uintptr_t top, Callback<void()> task);

}  // namespace cling::os
