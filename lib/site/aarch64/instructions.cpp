// Adds to an instruction's effects what the code before it tells.

#include "site/aarch64/instructions.h"

#include <utility>

#include "site/aarch64/decoder.h"
#include "site/aarch64/look_back.h"

namespace cling::site {
namespace {

using Kind = Effect::Kind;
using Way = Effect::Way;
using enum Instruction::Field;

constexpr size_t kReach = 12;

// A far part of a frame is reached through a register that is set just before, in one or two steps.
void rebase_on_frame(CodeReader& code, uintptr_t address, Place& place) {
  constexpr RegisterSet kFrame = kStackPointer | kFramePointers[0];
  Place sum = place;
  for (int step = 0; step < 2 && (sum.base & ~kFrame) != 0; ++step) {
    const Instruction in = Instruction::at(code, address -= Instruction::kSize);
    // add or sub, of a constant
    if (!in.is(0xbf800000, 0x91000000) || in.general(kRd) != sum.base) return;
    sum.base = in.general_or_stack(kRn);
    sum.offset += decode(in).all()[0].source.offset;
  }
  if ((sum.base & kFrame) != 0) place = sum;
}

// `ldr x1, [x0, ...]; add x0, x0, ...; blr x1` finds a thread's variable. It writes only x0.
bool calls_tls_descriptor(CodeReader& code, uintptr_t address, RegisterSet function) {
  const Instruction load = Instruction::at(code, address - 2 * Instruction::kSize);
  const Instruction add = Instruction::at(code, address - Instruction::kSize);
  return load.is(0xffc003e0, 0xf9400000) && load.general(kRd) == function &&
         add.is(0xffc003ff, 0x91000000) && load.bits(21, 10) * 8 == add.bits(21, 10) &&
         (add.bits(21, 10) != 0 ||
          Instruction::at(code, address - 3 * Instruction::kSize).is(0x9f00001f, 0x90000000));
}

// The register of a call or jump may hold a fixed address, or what was loaded from one.
void find_way(CodeReader& code, uintptr_t address, Effect& transfer) {
  const RegisterSet target = std::exchange(transfer.source, {}).registers;
  Extent window = window_before(address, kReach);
  Way way = Way::kDirect;
  std::optional<uint64_t> place = constant_after(code, window, target);
  if (!place) {
    way = Way::kThroughPointer;
    window.end = find_writer(code, window, target);
    const Instruction load = Instruction::at(code, window.end);
    if (load.is(0xff000000, 0x58000000)) place = window.end + int64_t{load.signed_bits(23, 5)} * 4;
    if (load.is(0xffc00000, 0xf9400000) &&
        (place = constant_after(code, window, load.general(kRn))))
      *place += uint64_t{load.bits(21, 10)} * 8;
  }
  if (!place) return;
  const auto distance = static_cast<int64_t>(*place - address - Instruction::kSize);
  if (!std::in_range<int32_t>(distance)) return;
  transfer.way = way;
  transfer.amount = static_cast<int32_t>(distance);
}

bool has_constant(CodeReader& code, uintptr_t address, RegisterSet registers) {
  for (; registers != 0; registers &= registers - 1)
    if (constant_after(code, window_before(address, kReach), registers & -registers)) return true;
  return false;
}

void refine(CodeReader& code, uintptr_t address, Instruction in, Effect& effect) {
  const Place& source = effect.source;
  if (effect.kind == Kind::kCall && calls_tls_descriptor(code, address, source.registers)) {
    effect = {.target = {kResult}};
  } else if (effect.kind == Kind::kCall || effect.kind == Kind::kJump) {
    if (effect.way == Way::kUnknown) find_way(code, address, effect);
  } else if (in.is(0x1f000000, 0x1b000000)) {  // Products.
    if (has_constant(code, address, source.index)) effect.amount = 2;
  } else if (effect.target.registers == kStackPointer && source.base == kStackPointer) {
    // The size of a large frame is in a register.
    if (const auto size = constant_after(code, window_before(address, kReach), source.index))
      effect = sum_effect(kStackPointer, kStackPointer,
                          static_cast<int32_t>(effect.kind == Kind::kDifference ? -*size : *size));
  } else {
    rebase_on_frame(code, address, effect.source);
    rebase_on_frame(code, address, effect.target);
  }
}

}  // namespace

std::optional<Effect> effect_at(CodeReader& code, uintptr_t address) {
  const size_t index = address % Instruction::kSize;
  const Instruction instruction = Instruction::at(code, address - index);
  const Effects effects = decode(instruction);
  if (index >= effects.all().size()) return std::nullopt;
  Effect effect = effects.all()[index];
  refine(code, address - index, instruction, effect);
  const bool is_last = index + 1 == effects.all().size();
  effect.length = static_cast<uint8_t>(is_last ? Instruction::kSize - index : 1);
  return effect;
}

}  // namespace cling::site
