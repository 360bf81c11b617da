// What a step may read without a fault.
#pragma once

#include <cstdint>

#include "os/extent.h"
#include "os/processor.h"
#include "site/code_reader.h"
#include "site/frame.h"
#include "support/callback.h"

namespace cling::site {

// The part of this thread's own stack that is known so far. It can be read while the thread lives.
extern constinit thread_local Extent own_stack;

// The first thread's stack is found in another way than the rest. Call it on that thread.
void note_first_thread();
// Its os::thread_identity(), or zero before that.
uintptr_t first_thread_identity();

// Lets own_stack reach down to a live frame, if that is on it.
void extend_own_stack(uintptr_t stack_pointer);

// For work that takes more stack than musl gives its smallest threads. They get another for the
// call.
void call_with_room(Callback<void()> function);

// Whether `address` follows a call, in a module or in generated code that can be read.
bool can_be_return_address(CodeReader& code, uintptr_t address);

// How much can be read above a live frame's return address with no question to the kernel.
[[gnu::always_inline]] inline size_t known_bytes_above(uintptr_t stack_pointer) {
  if (stack_pointer < own_stack.begin || stack_pointer >= own_stack.end) [[unlikely]]
    return -stack_pointer % os::kSmallestPageSize;
  return own_stack.end - stack_pointer;
}

inline Extent known_stack_from(Frame frame) {
  return {frame.stack_pointer - sizeof(uintptr_t),
          frame.stack_pointer + known_bytes_above(frame.stack_pointer)};
}

// On any other stack, such as a coroutine's, a step into another page has to ask the kernel.
enum class Ask : uint8_t {
  // Not if the same step from the same place has come to a real call before. This is for frames
  // that are on their way to return an object, whose rules are hardly ever wrong.
  kUnlessProven,
  // For any frame. The bottom one of a coroutine's stack often has a wrong rule.
  kEveryTime,
};

bool step_with_care(FrameRule rule, Frame& frame, Ask ask);

// Moves from a live frame to its caller's. False if that cannot be read.
inline bool step_out(FrameRule rule, Frame& frame, Ask ask) {
  const Extent known = known_stack_from(frame);
  return rule.step(frame, [known](uintptr_t address) { return known.contains(address); }) ||
         step_with_care(rule, frame, ask);
}

}  // namespace cling::site
