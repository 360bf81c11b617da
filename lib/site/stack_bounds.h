// What a step may read without a fault.
#pragma once

#include <cstdint>

#include "os/extent.h"
#include "os/processor.h"
#include "site/code_reader.h"
#include "site/frame.h"

namespace cling::site {

// The part of this thread's own stack that is known so far. It can be read while the thread lives.
extern constinit thread_local Extent own_stack;

// The first thread's stack is found in another way than the rest. Call it on that thread.
void note_first_thread();

// Whether `address` follows a call, in a module or in generated code that can be read.
bool can_be_return_address(CodeReader& code, uintptr_t address);

// The end of the page that holds a live frame's return address.
inline uintptr_t page_end_of(Frame frame) {
  return align_up(frame.stack_pointer, os::kSmallestPageSize);
}

// The step that needs no question to the kernel. `page_end` is that of this frame or an inner one.
[[gnu::always_inline]] inline bool step_quickly(FrameRule rule, Frame& frame, uintptr_t page_end) {
  return rule.step_quickly(frame, [&](uintptr_t top) {
    if (top <= page_end) [[likely]]
      return true;
    return frame.stack_pointer >= own_stack.begin && top <= own_stack.end;
  });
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
  return step_quickly(rule, frame, page_end_of(frame)) || step_with_care(rule, frame, ask);
}

}  // namespace cling::site
