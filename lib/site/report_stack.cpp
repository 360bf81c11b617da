// unwind_stack(): libunwind takes each step that the tables describe, and this file the others.

#include <algorithm>
#include <bit>

#include "os/pages.h"
#include "site/code.h"
#include "site/frame_rule.h"
#include "site/inferred_row.h"
#include "site/libunwind.h"
#include "site/modules.h"
#include "site/registers.h"
#include "site/stack.h"

namespace cling::site {
namespace {

class Walk {
 public:
  explicit Walk(unw_context_t& context) : context_(context) {
    unw_init_local(&cursor_, &context);
    at_ = read();
  }

  // The next return address, or that of an instruction which a signal interrupted. Zero at the end.
  uintptr_t step() {
    const Position before = read();
    // It reports the end for a step into code without tables too.
    if (!is_next_frame_readable()) return 0;
    unw_step(&cursor_);
    if (const Position after = read(); after != before) {
      is_interrupted_ = returns_from_signal(code_, at_.instruction);
      at_ = after;
    } else if (step_without_tables()) {
      write();
    } else {
      return 0;
    }
    return at_.instruction;
  }

  bool is_interrupted() const { return is_interrupted_; }

 private:
  static constexpr int kDwarfLink = std::countr_zero(kLinkRegister);

  Position read() {
    const auto get = [this](int name) {
      unw_word_t value = 0;
      unw_get_reg(&cursor_, name, &value);
      return value;
    };
    return {get(UNW_REG_IP), get(UNW_REG_SP), get(kDwarfFramePointer), get(kDwarfLink)};
  }

  // A cursor that has once found no table stays at its end. And libunwind looks up the very address
  // that it is given, so that must be inside the instruction.
  void write() {
    unw_init_local(&cursor_, &context_);
    unw_set_reg(&cursor_, UNW_REG_IP, is_interrupted_ ? at_.instruction + 1 : at_.instruction - 1);
    unw_set_reg(&cursor_, UNW_REG_SP, at_.stack_pointer);
    unw_set_reg(&cursor_, kDwarfFramePointer, at_.frame_pointer);
    unw_set_reg(&cursor_, kDwarfLink, at_.link);
  }

  // libunwind loads unchecked, and a bug may have overwritten a saved frame pointer.
  bool is_next_frame_readable() const {
    const std::optional<UnwindRow> row =
        find_unwind_row(at_.instruction - (is_interrupted_ ? 0 : 1), kDwarfFramePointer);
    if (!row || (row->top.base != kDwarfFramePointer && row->top.base != kDwarfStackPointer))
      return true;
    const uintptr_t base =
        row->top.base == kDwarfStackPointer ? at_.stack_pointer : at_.frame_pointer;
    const bool is_sum = row->top.kind == UnwindRow::Where::Kind::kSum;
    return os::is_readable(base + row->top.offset - (is_sum ? sizeof(uintptr_t) : 0));
  }

  bool step_without_tables() {
    if (returns_from_signal(code_, at_.instruction)) {
      at_ = position_in_signal_frame(at_.stack_pointer);
      return is_interrupted_ = true;
    }
    if (!is_in_module(at_.instruction)) return false;
    const std::optional<UnwindRow> row = infer_row(code_, at_.instruction, !is_interrupted_);
    if (!row) return false;
    const uintptr_t top =
        row->top.offset +
        (row->top.base == kDwarfStackPointer ? at_.stack_pointer : at_.frame_pointer);
    const auto load = [top](const UnwindRow::Where& where, uintptr_t unchanged) -> uintptr_t {
      if (where == UnwindRow::Where()) return unchanged;
      const uintptr_t address = top + where.offset;
      const bool is_safe = address % sizeof(uintptr_t) == 0 && os::is_readable(address);
      return is_safe ? *pointer_to<const uintptr_t>(address) : 0;
    };
    const uintptr_t caller = os::address_in(load(row->return_address, at_.link));
    at_ = {caller, top, load(row->frame_pointer, at_.frame_pointer), 0};
    is_interrupted_ = false;
    return is_in_module(caller) &&
           (follows_call(code_, caller) || returns_from_signal(code_, caller));
  }

  unw_context_t& context_;
  unw_cursor_t cursor_{};
  CodeReader code_;
  Position at_{};
  bool is_interrupted_ = false;
};

}  // namespace

std::span<uintptr_t> unwind_stack(std::span<uintptr_t> buffer, uintptr_t first_address) {
  unw_context_t context;
  unw_getcontext(&context);
  Walk walk(context);
  size_t count = 0;
  for (; count < buffer.size() && (buffer[count] = walk.step()) != 0; ++count) {
    // Readers take one from a return address.
    if (walk.is_interrupted() && buffer[count] != first_address) ++buffer[count];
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
