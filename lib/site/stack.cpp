#include "site/stack.h"

#include <atomic>
#include <optional>

#include "site/facts.h"
#include "site/loaded.h"
#include "site/stack_bounds.h"

// From cmake/archive.ld, in libcling.a.
extern "C" [[gnu::weak, gnu::visibility("hidden")]] const char cling_code_begin[], cling_code_end[];

namespace cling::site {
namespace {

bool step(CodeReader& code, Frame& frame) {
  const FrameRule rule = frame_rule_of(code, frame.return_address());
  return rule && step_out(rule, frame, Ask::kEveryTime);
}

}  // namespace

std::span<uintptr_t> capture_stack(Frame frame, std::span<uintptr_t> buffer) {
  size_t count = 0;
  for (std::optional<CodeReader> code; count < buffer.size();) {
    count += take_known_steps(frame, known_stack_from(frame), buffer.subspan(count));
    if (count == buffer.size() || frame.return_address() == 0) break;
    buffer[count++] = frame.return_address();
    if (count == buffer.size() || !step(code ? *code : code.emplace(), frame)) break;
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
  Frame frame = CLING_CALLER();
  while (library.contains(frame.return_address())) {
    if (take_known_steps(frame, known_stack_from(frame), buffer.first(1)) != 0) continue;
    if (CodeReader code; !step(code, frame)) break;
  }
  return capture_stack(frame, buffer);
}

Extent own_library() {
  if (cling_code_begin != nullptr)
    return {address_of(cling_code_begin), address_of(cling_code_end)};
  const std::optional<Loaded> own = find_loaded(address_of(&own_library));
  return own && !own->is_program() ? own->addresses : Extent();
}

}  // namespace cling::site
