// Learns frame rules from the unwind tables, or else from the code.

#include "site/frame_rule.h"

#include "site/code.h"
#include "site/effect_reader.h"
#include "site/inferred_row.h"
#include "site/modules.h"
#include "site/unwind_entry.h"

namespace cling::site {
namespace {

bool loads_stack_pointer_after(CodeReader& code, uintptr_t address, Extent function) {
  constexpr int kInstructions = 12;
  for (int count = 0; count < kInstructions && function.contains(address); ++count) {
    const std::optional<Effect> effect = effect_at(code, address);
    if (!effect) return false;
    if ((effect->target.registers & kStackPointer) != 0) return true;
    address += effect->length;
    if (!effect->ends_block()) continue;
    if (effect->way != Effect::Way::kDirect) return false;
    address += effect->amount;
  }
  return false;
}

FrameRule rule_without_tables(CodeReader& code, uintptr_t return_address) {
  if (is_go_code(return_address)) return rule_of_go_call(code, return_address);
  const std::optional<UnwindRow> row = infer_row(code, return_address, true);
  return row ? rule_of_row(*row) : FrameRule();
}

}  // namespace

FrameRule learn_frame_rule(CodeReader& code, uintptr_t return_address) {
  if (!is_in_module(return_address - 1)) return {};
  // The bottom of a coroutine's stack holds a function's start, under its neighbour's rules.
  if (!follows_call(code, return_address)) return {};
  // Inside the call, which may be the last instruction of its function.
  const std::optional<UnwindRow> row = find_unwind_row(return_address - 1, kDwarfFramePointer);
  if (!row) return rule_without_tables(code, return_address);
  const FrameRule rule = rule_of_row(*row);
  // Such a call runs on another stack, of which the tables know nothing.
  const bool has_switched = rule.is_fixed() &&
                            loads_stack_pointer_after(code, return_address, row->function) &&
                            loads_stack_pointer_before(code, return_address);
  return has_switched ? FrameRule() : rule;
}

bool is_outlined_call(CodeReader& code, uintptr_t return_address) {
  return kHasOutlinedCode &&
         has_outlined_frame(code, find_unwind_entry(return_address - 1).function.begin);
}

bool is_function_entry(CodeReader& code, uintptr_t address) {
  if (has_outlined_frame(code, address)) return false;
  // Most start with a push, which saves a page fault in the tables.
  const std::optional<Effect> first = effect_at(code, address);
  if (first && first->kind == Effect::Kind::kPush && (first->source.registers & kCalleeSaved) != 0)
    return true;
  const std::optional<UnwindRow> row = find_unwind_row(address, kDwarfFramePointer);
  return row && row->top == UnwindRow::Where{UnwindRow::Where::Kind::kSum, kDwarfStackPointer,
                                             kPushedByCall};
}

bool is_go_code(uintptr_t return_address) {
  return is_in_go_module(return_address) &&
         !find_unwind_row(return_address - 1, kDwarfFramePointer);
}

}  // namespace cling::site
