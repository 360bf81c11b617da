#include "site/stack.h"

#include <algorithm>
#include <atomic>

#include "site/facts.h"
#include "site/libunwind.h"
#include "site/loaded.h"
#include "site/stack_bounds.h"

namespace cling::site {
namespace {

// Empty when Cling is linked into the program, whose frames must show.
Extent own_library() {
  const std::optional<Loaded> own = find_loaded(address_of(&own_library));
  return own && !own->is_program() ? own->addresses : Extent();
}

bool step(CodeReader& code, Frame& frame) {
  const FrameRule rule = frame_rule_of(code, frame.return_address());
  return rule && step_out(rule, frame, Ask::kEveryTime);
}

}  // namespace

std::span<uintptr_t> capture_stack(Frame frame, std::span<uintptr_t> buffer) {
  CodeReader code;
  size_t count = 0;
  while (count < buffer.size() && frame.return_address() != 0) {
    buffer[count++] = frame.return_address();
    if (count == buffer.size() || !step(code, frame)) break;
  }
  return buffer.first(count);
}

[[gnu::noinline]] std::span<uintptr_t> capture_program_stack(std::span<uintptr_t> buffer) {
  // The library is never unloaded, and threads that race here store the same.
  static constinit std::atomic<uintptr_t> begin = 0;
  static constinit std::atomic<uintptr_t> end = UINTPTR_MAX;
  if (end == UINTPTR_MAX) {
    const Extent found = own_library();
    begin = found.begin;
    end = found.end;
  }
  const Extent library{begin, end};
  CodeReader code;
  Frame frame = CLING_CALLER();
  while (library.contains(frame.return_address()))
    if (!step(code, frame)) break;
  return capture_stack(frame, buffer);
}

std::span<uintptr_t> unwind_stack(std::span<uintptr_t> buffer, uintptr_t first_address) {
  unw_context_t context;
  unw_cursor_t cursor;
  unw_getcontext(&context);
  unw_init_local(&cursor, &context);
  size_t count = 0;
  for (bool has_more = true; has_more && count < buffer.size();) {
    // A step into code without unwind information reports the end, and still has its address.
    has_more = unw_step(&cursor) > 0;
    unw_word_t address = 0;
    unw_get_reg(&cursor, UNW_REG_IP, &address);
    if (address != 0 && (has_more || count == 0 || address != buffer[count - 1]))
      buffer[count++] = address;
  }

  const std::span<uintptr_t> stack = buffer.first(count);
  auto first = std::ranges::find(stack, first_address);
  if (first == stack.end()) {
    const Extent library = own_library();
    first = std::ranges::find_if(stack, [&](uintptr_t at) { return !library.contains(at); });
  }
  return {first, stack.end()};
}

}  // namespace cling::site
