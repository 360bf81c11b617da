// What operator new does when memory runs out. It needs the program's C++ runtime, which this
// library does not link: `caller`, an address in the calling code, helps to find it.
#pragma once

#include <cstddef>
#include <cstdint>

namespace cling {

// Calls the new-handler, or throws std::bad_alloc if there is none.
void handle_new_failure(uintptr_t caller);

// Calls the new-handler. False if there is none, if it throws, or if we could not catch that.
bool try_new_handler(uintptr_t caller);

// One of the nothrow forms of operator new.
struct NothrowForm {
  const char* symbol;
  // Calls the throwing form that defines it.
  void* (*throwing)(size_t size, size_t alignment);
  bool is_aligned;
};

// The result of the throwing form, or null if it throws.
void* call_without_throwing(const NothrowForm& form, size_t size, size_t alignment,
                            uintptr_t caller);

}  // namespace cling
