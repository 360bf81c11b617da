// Learns a frame rule by watching libunwind take one step.

#include <algorithm>
#include <array>
#include <cstring>
#include <span>

#include "site/code.h"
#include "site/libunwind.h"
#include "site/unwind_entry.h"
#include "site/x86_64/decoder.h"

namespace cling::site {
namespace {

constexpr size_t kWord = sizeof(uintptr_t);

// The step starts from the real stack and frame pointers, since made-up ones fault on huge frames.
// Each register is lowered by a few bytes of its own, so that the low bits of the caller's stack
// pointer show which one it was computed from.
constexpr uintptr_t kStackPointerTag = 1;
constexpr uintptr_t kFramePointerTag = 2;
constexpr uintptr_t kOtherRegisterTag = 3;

// Positions in libunwind's context.
constexpr size_t kFramePointerIndex = 6;
constexpr size_t kStackPointerIndex = 7;
constexpr size_t kInstructionPointerIndex = 16;

// libunwind takes about 600 bytes of stack for each early return of a function, and keeps them all.
constexpr size_t kMostEarlyReturns = 8;

// Whether libunwind can follow this entry inside malloc. A byte that only looks like one of the
// operations below errs toward ending the chain.
bool is_safe_to_follow(std::span<const uint8_t> entry) {
  constexpr size_t kHeaderSize = 16;
  constexpr uint8_t kRememberState = 0x0a;
  constexpr uint8_t kDefineByExpression = 0x0f;
  // For code without an entry it would search the whole section, which need not have an end mark.
  if (entry.size() < kHeaderSize) return false;
  size_t early_returns = 0;
  for (size_t at = kHeaderSize; at + 2 < entry.size(); ++at) {
    if (entry[at] == kRememberState) ++early_returns;
    // An expression can load through any register, and we know only two. Realigned frames and
    // signal frames have one: a short length, then DW_OP_bregN.
    if (entry[at] == kDefineByExpression && entry[at + 1] < 32 && (entry[at + 2] & 0xf0) == 0x70)
      return false;
  }
  return early_returns <= kMostEarlyReturns;
}

std::optional<Frame> step(uintptr_t return_address, Frame start, uintptr_t other_registers) {
  unw_context_t context;
  std::ranges::fill(context.data, other_registers);
  context.data[kFramePointerIndex] = start.frame_pointer;
  context.data[kStackPointerIndex] = start.stack_pointer;
  // Inside the call, which may be the last instruction of its function.
  context.data[kInstructionPointerIndex] = return_address - 1;

  unw_cursor_t cursor;
  if (unw_init_local(&cursor, &context) != UNW_ESUCCESS || unw_step(&cursor) < 0)
    return std::nullopt;

  Frame caller{};
  unw_word_t next_address = 0;
  unw_get_reg(&cursor, UNW_REG_IP, &next_address);
  unw_get_reg(&cursor, UNW_REG_SP, &caller.stack_pointer);
  unw_get_reg(&cursor, UNW_X86_64_RBP, &caller.frame_pointer);
  // The outermost frame has no return address.
  if (next_address == 0 || caller.stack_pointer <= start.stack_pointer) return std::nullopt;
  return caller;
}

// Whether `value` is among the registers that a prologue pushes.
bool is_saved_near_top(uintptr_t value, uintptr_t top, size_t frame_size) {
  for (size_t depth = 2 * kWord; depth <= std::min(frame_size, 8 * kWord); depth += kWord)
    if (std::memcmp(pointer_to(top - depth), &value, kWord) == 0) return true;
  return false;
}

// libunwind tells the saved value and not its place, and equal values are common. So step again
// over a model of the top of the frame, in which each word holds its own depth.
std::optional<size_t> find_frame_pointer_save(uintptr_t return_address, size_t frame_size) {
  std::array<uintptr_t, 32> model{};
  for (size_t index = 0; index < model.size(); ++index)
    model[index] = (model.size() - index) * kWord;
  const uintptr_t bottom = address_of(model.data() + model.size()) - frame_size;
  const std::optional<Frame> caller = step(return_address, {bottom, 0}, bottom);
  if (!caller || caller->frame_pointer == 0 || caller->frame_pointer > FrameRule::kDeepestSave)
    return std::nullopt;
  return caller->frame_pointer;
}

}  // namespace

FrameRule learn_frame_rule(CodeReader& code, Frame frame) {
  const uintptr_t return_address = frame.return_address();
  // The bottom of a coroutine's stack holds a function's start, under its neighbour's rules.
  if (!follows_call(code, return_address)) return {};
  if (!is_safe_to_follow(find_unwind_entry(return_address - 1))) return {};

  const Frame start{frame.stack_pointer - kStackPointerTag, frame.frame_pointer - kFramePointerTag};
  const std::optional<Frame> caller =
      step(return_address, start, frame.stack_pointer - kOtherRegisterTag);
  if (!caller) return {};

  const size_t size = caller->stack_pointer - start.stack_pointer;
  const bool saves_frame_pointer =
      is_saved_near_top(caller->frame_pointer, caller->stack_pointer, size);
  if (size % kWord != 0) {
    const bool has_frame_record = caller->stack_pointer == start.frame_pointer + 2 * kWord;
    return has_frame_record && saves_frame_pointer ? FrameRule::by_frame_pointer() : FrameRule();
  }
  if (size > FrameRule::kLargestFrame) return {};
  if (caller->frame_pointer == start.frame_pointer) return FrameRule::fixed(size, 0);
  if (!saves_frame_pointer) return {};
  const std::optional<size_t> save = find_frame_pointer_save(return_address, size);
  return save ? FrameRule::fixed(size, *save) : FrameRule();
}

}  // namespace cling::site
