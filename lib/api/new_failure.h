// What operator new does when memory runs out. It needs the program's C++ runtime, which this
// library does not link: `caller`, an address in the calling code, helps to find it.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "api/order.h"

namespace cling {

// What tc_set_new_mode() was last given.
extern constinit std::atomic<int> new_mode;

// Calls the new-handler or throws std::bad_alloc, as the policy has it. Whether to try again.
bool handle_failure(OnFailure policy, uintptr_t caller);

// One of the nothrow forms of operator new.
struct NothrowForm {
  const char* symbol;
  // Calls the throwing form that defines it.
  void* (*throwing)(size_t size, size_t alignment);
  bool is_aligned;
};

// The result of the throwing form, or null if it throws.
void* call_without_throwing(const NothrowForm& form, bool is_own, size_t size, size_t alignment,
                            uintptr_t caller);

}  // namespace cling
