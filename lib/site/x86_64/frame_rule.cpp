// Turns a row of the unwind tables into a frame rule.

#include "site/code.h"
#include "site/modules.h"
#include "site/unwind_row.h"
#include "site/x86_64/effect.h"

namespace cling::site {
namespace {

using Where = UnwindRow::Where;
using enum Where::Kind;

constexpr int64_t kWord = sizeof(uintptr_t);
// DWARF's numbers.
constexpr uint8_t kFramePointer = 6;
constexpr uint8_t kStackPointer = 7;

bool is_words_up_to(int64_t bytes, size_t most) {
  return bytes > 0 && bytes % kWord == 0 && static_cast<size_t>(bytes) <= most;
}

FrameRule rule_of(const UnwindRow& row) {
  const auto& [kind, base, offset] = row.top;
  const Where& saved = row.frame_pointer;
  if (row.return_address != Where{kAtTopOfFrame, 0, -kWord}) return {};
  if (kind == kSum && base == kStackPointer && is_words_up_to(offset, FrameRule::kLargestFrame)) {
    if (saved.kind == kUnchanged) return FrameRule::fixed(offset, 0);
    const size_t deepest = std::min<size_t>(offset, FrameRule::kDeepestSave);
    if (saved.kind == kAtTopOfFrame && is_words_up_to(-saved.offset, deepest))
      return FrameRule::fixed(offset, -saved.offset);
  }
  if (row.top == Where{kSum, kFramePointer, 2 * kWord} &&
      saved == Where{kAtTopOfFrame, 0, -2 * kWord})
    return FrameRule::by_frame_pointer();
  if (kind == kAtSum && base == kFramePointer && is_words_up_to(-offset, FrameRule::kDeepestSave) &&
      saved == Where{kAtSum, kFramePointer, 0})
    return FrameRule::realigned(-offset);
  return {};
}

bool loads_stack_pointer_before(CodeReader& code, uintptr_t return_address) {
  constexpr size_t kWindow = 48;
  for (uintptr_t address = return_address - kWindow; address < return_address; ++address) {
    const std::optional<Effect> effect = effect_at(code, address);
    // Few other bytes look like the prefix of an instruction on 64 bits.
    const bool is_wide = effect && (*pointer_to<const uint8_t>(address) & 0xf8) == 0x48;
    if (is_wide && (effect->target.registers & kRsp) != 0) return true;
  }
  return false;
}

bool loads_stack_pointer_after(CodeReader& code, uintptr_t address, Extent function) {
  constexpr int kInstructions = 12;
  for (int count = 0; count < kInstructions && function.contains(address); ++count) {
    const std::optional<Effect> effect = effect_at(code, address);
    if (!effect) return false;
    if ((effect->target.registers & kRsp) != 0) return true;
    address += effect->length;
    if (!effect->ends_block()) continue;
    if (effect->way != Effect::Way::kDirect) return false;
    address += effect->amount;
  }
  return false;
}

}  // namespace

FrameRule learn_frame_rule(CodeReader& code, uintptr_t return_address) {
  if (!is_in_module(return_address - 1)) return {};
  // The bottom of a coroutine's stack holds a function's start, under its neighbour's rules.
  if (!follows_call(code, return_address)) return {};
  // Inside the call, which may be the last instruction of its function.
  const std::optional<UnwindRow> row = find_unwind_row(return_address - 1, kFramePointer);
  if (!row) return is_go_code(return_address) ? FrameRule::by_frame_pointer() : FrameRule();
  const FrameRule rule = rule_of(*row);
  // Such a call runs on another stack, of which the tables know nothing.
  const bool has_switched = rule.is_fixed() &&
                            loads_stack_pointer_after(code, return_address, row->function) &&
                            loads_stack_pointer_before(code, return_address);
  return has_switched ? FrameRule() : rule;
}

bool is_function_entry(CodeReader& code, uintptr_t address) {
  // Most start with a push, which saves a page fault in the tables.
  const std::optional<Effect> first = effect_at(code, address);
  if (first && first->kind == Effect::Kind::kPush && (first->source.registers & kCalleeSaved) != 0)
    return true;
  const std::optional<UnwindRow> row = find_unwind_row(address, kFramePointer);
  return row && row->top == Where{kSum, kStackPointer, kWord};
}

bool is_go_code(uintptr_t return_address) {
  return is_in_go_module(return_address) && !find_unwind_row(return_address - 1, kFramePointer);
}

}  // namespace cling::site
