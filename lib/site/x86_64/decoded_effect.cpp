#include <algorithm>

#include "site/x86_64/instructions.h"

namespace cling::site {
namespace {

using Kind = Effect::Kind;
using Operand = ZydisDecodedOperand;

Place place_of(const Operand& operand) {
  if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) return {register_of(operand.reg.value)};
  if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY) return {};
  const RegisterSet base = register_of(operand.mem.base);
  return {0, base, register_of(operand.mem.index),
          base == 0 ? 0 : static_cast<int32_t>(operand.mem.disp.value)};
}

Effect transfer(Kind kind, const ZydisDecodedInstruction& instruction) {
  const auto& raw = instruction.raw;
  Effect effect{kind};
  if (raw.imm[0].is_relative != 0) {
    effect.way = Effect::Way::kDirect;
    effect.amount = static_cast<int32_t>(raw.imm[0].value.s);
  } else if (instruction.opcode == 0xff && raw.modrm.mod == 0 && raw.modrm.rm == 5) {
    effect.way = Effect::Way::kThroughPointer;
    effect.amount = static_cast<int32_t>(raw.disp.value);
  }
  return effect;
}

std::optional<Effect> control_effect(const ZydisDecodedInstruction& instruction) {
  if (instruction.mnemonic == ZYDIS_MNEMONIC_UD2) return Effect{Kind::kTrap};
  if (instruction.mnemonic == ZYDIS_MNEMONIC_JZ) return transfer(Kind::kBranchIfZero, instruction);
  if (instruction.mnemonic == ZYDIS_MNEMONIC_JNZ)
    return transfer(Kind::kBranchUnlessZero, instruction);
  switch (instruction.meta.category) {
    case ZYDIS_CATEGORY_RET:
      return Effect{Kind::kReturn};
    case ZYDIS_CATEGORY_CALL:
      return transfer(Kind::kCall, instruction);
    case ZYDIS_CATEGORY_COND_BR:
      return transfer(Kind::kBranch, instruction);
    case ZYDIS_CATEGORY_UNCOND_BR:
      return transfer(Kind::kJump, instruction);
    // These follow a call that does not return.
    case ZYDIS_CATEGORY_INTERRUPT:
    case ZYDIS_CATEGORY_SYSTEM:
      return Effect{Kind::kTrap};
    default:
      return std::nullopt;
  }
}

// For an instruction on 64-bit operands. Nothing if no pointer can come out of it.
std::optional<Effect> pointer_effect(const ZydisDecodedInstruction& instruction,
                                     const Operand& first, const Operand& second) {
  const auto with = [&](Kind kind, Place source) {
    return Effect{.kind = kind, .target = place_of(first), .source = source};
  };
  const bool has_constant = second.type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
  const bool moves_stack = has_constant && place_of(first).registers == kRsp;
  if (instruction.meta.category == ZYDIS_CATEGORY_CMOV)
    return with(Kind::kCombine, place_of(second));
  switch (instruction.mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
      return with(Kind::kCopy, place_of(second));
    case ZYDIS_MNEMONIC_ADD:
      if (!moves_stack) return with(Kind::kCombine, place_of(second));
      return Effect{.kind = Kind::kMoveStack, .amount = static_cast<int32_t>(second.imm.value.s)};
    case ZYDIS_MNEMONIC_SUB:
      if (!moves_stack) return with(Kind::kSubtract, place_of(second));
      return Effect{.kind = Kind::kMoveStack, .amount = static_cast<int32_t>(-second.imm.value.s)};
    // These align, tag or nudge a pointer.
    case ZYDIS_MNEMONIC_AND:
    case ZYDIS_MNEMONIC_OR:
      return with(Kind::kCombine, place_of(second));
    case ZYDIS_MNEMONIC_INC:
    case ZYDIS_MNEMONIC_DEC:
      return with(Kind::kCombine, {});
    case ZYDIS_MNEMONIC_LEA:
      return Effect{.kind = Kind::kAddress,
                    .amount = second.mem.scale,
                    .target = place_of(first),
                    .source = place_of(second)};
    case ZYDIS_MNEMONIC_TEST:
      if (has_constant || place_of(first) != place_of(second)) return std::nullopt;
      return Effect{.kind = Kind::kTest, .source = place_of(first)};
    case ZYDIS_MNEMONIC_CMP:
      if (!has_constant || second.imm.value.u != 0) return std::nullopt;
      return Effect{.kind = Kind::kTest, .source = place_of(first)};
    case ZYDIS_MNEMONIC_PUSH:
      return Effect{.kind = Kind::kPush, .source = place_of(first)};
    case ZYDIS_MNEMONIC_POP:
      return with(Kind::kPop, {});
    default:
      return std::nullopt;
  }
}

// For any instruction: all that it writes comes from all that it reads.
Effect computing_effect(const ZydisDecodedInstruction& instruction,
                        std::span<const Operand> operands) {
  const auto add = [](Place& all, Place one) {
    if (one.registers == 0) all = {all.registers, one.base, one.index, one.offset};
    all.registers |= one.registers;
  };
  Effect effect;
  bool has_constant = false;
  for (const Operand& operand : operands) {
    has_constant |= operand.type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    const Place place = place_of(operand);
    if (place == Place{}) continue;
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY && operand.mem.type == ZYDIS_MEMOP_TYPE_AGEN) {
      effect.source.registers |= place.base | place.index;
      continue;
    }
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY)
      effect.more_words = static_cast<uint8_t>(std::clamp(operand.size / 64, 1, 8) - 1);
    if ((operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0) add(effect.target, place);
    if ((operand.actions & ~ZYDIS_OPERAND_ACTION_WRITE) != 0) add(effect.source, place);
  }
  const ZydisMnemonic name = instruction.mnemonic;
  const bool is_xor = name == ZYDIS_MNEMONIC_XOR || name == ZYDIS_MNEMONIC_XORPD ||
                      name == ZYDIS_MNEMONIC_XORPS || name == ZYDIS_MNEMONIC_PXOR;
  if (is_xor && place_of(operands[0]) == place_of(operands[1])) effect.source = {};
  if ((name == ZYDIS_MNEMONIC_SHL || name == ZYDIS_MNEMONIC_IMUL) && has_constant)
    effect.kind = Kind::kScale;
  return effect;
}

Effect effect_without_length(Decoder& decoder) {
  const ZydisDecodedInstruction& instruction = decoder.instruction();
  if (const std::optional<Effect> effect = control_effect(instruction)) return *effect;
  if (instruction.mnemonic == ZYDIS_MNEMONIC_NOP) return {};
  if (instruction.mnemonic == ZYDIS_MNEMONIC_LEAVE) return {.target = {kRsp | kRbp}};
  const std::span<const Operand> operands = decoder.operands();
  if (operands.size() >= 2 && instruction.operand_width == 64) {
    if (const std::optional<Effect> effect = pointer_effect(instruction, operands[0], operands[1]))
      return *effect;
  }
  return computing_effect(instruction, operands);
}

}  // namespace

Effect decoded_effect(Decoder& decoder) {
  Effect effect = effect_without_length(decoder);
  effect.length = decoder.instruction().length;
  return effect;
}

std::optional<Effect> decoded_effect_at(CodeReader& code, uintptr_t address) {
  Decoder decoder(code);
  if (!decoder.decode(address)) return std::nullopt;
  return decoded_effect(decoder);
}

}  // namespace cling::site
