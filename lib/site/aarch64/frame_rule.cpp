// Turns a row of the unwind tables into a frame rule.

#include "site/frame_rule.h"

#include <ucontext.h>

#include <csignal>

#include "site/aarch64/decoder.h"
#include "site/effect_reader.h"

namespace cling::site {

constinit const uint8_t kDwarfFramePointer = 29;
constinit const uint8_t kDwarfStackPointer = 31;

FrameRule rule_of_row(const UnwindRow& row) {
  using Where = UnwindRow::Where;
  using enum Where::Kind;
  constexpr int64_t kWord = sizeof(uintptr_t);

  // A frame with scalable vectors has an expression for its top.
  const auto& [kind, base, size] = row.top;
  if (kind != kSum || size > int64_t{FrameRule::kLargestFrame} || size % kWord != 0) return {};
  const int64_t offset = row.return_address.offset;
  if (row.return_address.kind != kAtTopOfFrame || offset >= 0 || offset % kWord != 0) return {};
  const bool has_record = row.frame_pointer == Where{kAtTopOfFrame, 0, offset - kWord};
  if (!has_record && row.frame_pointer.kind != kUnchanged) return {};
  // From the bottom of the frame, or from the frame pointer.
  const int64_t lowest = size + offset - (has_record ? kWord : 0);
  if (size <= 0 || lowest < 0) return {};

  if (base == kDwarfStackPointer) return FrameRule::fixed(size, -offset, has_record);
  const bool points_to_record = base == kDwarfFramePointer && has_record && lowest == 0;
  return points_to_record ? FrameRule::by_frame_pointer(size) : FrameRule();
}

FrameRule rule_of_go_call(CodeReader& code, uintptr_t return_address) {
  // After its call to C, the runtime takes the same way back that the rule takes.
  const auto loads = [&](size_t index, uint32_t pattern) {
    const Instruction load = Instruction::at(code, return_address + index * Instruction::kSize);
    return load.is(0xffffffe0, pattern);
  };
  const bool returns_to_goroutine = loads(1, 0xf94003e0) &&  // ldr goroutine, [sp]
                                    loads(3, 0xf9400780) &&  // ldr top, [x28, #8]
                                    loads(4, 0xf94007e0);    // ldr used, [sp, #8]
  return returns_to_goroutine ? FrameRule::into_goroutine() : FrameRule::by_frame_pointer();
}

bool loads_stack_pointer_before(CodeReader& code, uintptr_t return_address) {
  constexpr size_t kWindow = 12 * Instruction::kSize;
  for (uintptr_t address = return_address - kWindow; address < return_address;
       address += Instruction::kSize) {
    const std::optional<Effect> effect = effect_at(code, address);
    if (effect && (effect->target.registers & kStackPointer) != 0) return true;
  }
  return false;
}

bool returns_from_signal(CodeReader& code, uintptr_t address) {
  return Instruction::at(code, address).is(UINT32_MAX, 0xd2801168) &&  // mov x8, #SYS_rt_sigreturn
         Instruction::at(code, address + Instruction::kSize).is(UINT32_MAX, 0xd4000001);  // svc #0
}

Position position_in_signal_frame(uintptr_t stack_pointer) {
  const auto& saved = pointer_to<const ucontext_t>(stack_pointer + sizeof(siginfo_t))->uc_mcontext;
  return {saved.pc, saved.sp, saved.regs[29], saved.regs[30]};
}

}  // namespace cling::site
