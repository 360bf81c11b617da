// Turns a row of the unwind tables into a frame rule.

#include "site/frame_rule.h"

#include <ucontext.h>

#include <algorithm>
#include <array>

#include "site/x86_64/instructions.h"

namespace cling::site {
namespace {

using Where = UnwindRow::Where;
using enum Where::Kind;

constexpr int64_t kWord = sizeof(uintptr_t);

bool is_words_up_to(int64_t bytes, size_t most) {
  return bytes > 0 && bytes % kWord == 0 && static_cast<size_t>(bytes) <= most;
}

}  // namespace

constinit const uint8_t kDwarfFramePointer = 6;
constinit const uint8_t kDwarfStackPointer = 7;

FrameRule rule_of_row(const UnwindRow& row) {
  const auto& [kind, base, offset] = row.top;
  const Where& saved = row.frame_pointer;
  if (row.return_address != Where{kAtTopOfFrame, 0, -kWord}) return {};
  if (kind == kSum && base == kDwarfStackPointer &&
      is_words_up_to(offset, FrameRule::kLargestFrame)) {
    if (saved.kind == kUnchanged) return FrameRule::fixed(offset, 0);
    const size_t deepest = std::min<size_t>(offset, FrameRule::kDeepestSave);
    if (saved.kind == kAtTopOfFrame && is_words_up_to(-saved.offset, deepest))
      return FrameRule::fixed(offset, -saved.offset);
  }
  if (row.top == Where{kSum, kDwarfFramePointer, 2 * kWord} &&
      saved == Where{kAtTopOfFrame, 0, -2 * kWord})
    return FrameRule::by_frame_pointer();
  if (kind == kAtSum && base == kDwarfFramePointer &&
      is_words_up_to(-offset, FrameRule::kDeepestSave) &&
      saved == Where{kAtSum, kDwarfFramePointer, 0})
    return FrameRule::realigned(-offset);
  return {};
}

FrameRule rule_of_go_call(CodeReader& /*code*/, uintptr_t /*return_address*/) {
  return FrameRule::by_frame_pointer();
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

bool returns_from_signal(CodeReader& code, uintptr_t address) {
  // mov $SYS_rt_sigreturn, %rax; syscall
  constexpr std::array<uint8_t, 9> kCode{0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05};
  return std::ranges::equal(code.bytes_from(address, kCode.size()), kCode);
}

Position position_in_signal_frame(uintptr_t stack_pointer) {
  const auto& saved = pointer_to<const ucontext_t>(stack_pointer)->uc_mcontext.gregs;
  const auto get = [&](int name) { return static_cast<uintptr_t>(saved[name]); };
  return {get(REG_RIP), get(REG_RSP), get(REG_RBP), 0};
}

}  // namespace cling::site
