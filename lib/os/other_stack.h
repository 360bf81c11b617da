#pragma once

#include <cstdint>

#include "os/context.h"

namespace cling::os {

// As call_on_stack(), for a long call with signals open. The caller may be a handler on the
// alternate stack, where the kernel would then start another handler over its frames.
void call_on_stack_with_signals(uintptr_t top, void (*function)(const void*), const void* argument);
template <class Task>
void call_on_stack_with_signals(uintptr_t top, const Task& task) {
  call_on_stack_with_signals(top, call_erased<Task>, &task);
}

}  // namespace cling::os
