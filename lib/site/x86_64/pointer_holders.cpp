#include "site/x86_64/pointer_holders.h"

#include <algorithm>

namespace cling::site {
namespace {

constexpr int32_t kWord = 8;

bool is_register(const ZydisDecodedOperand& operand) {
  return operand.type == ZYDIS_OPERAND_TYPE_REGISTER;
}

// Most instructions are like this, and their operands need no decoding.
bool moves_no_pointer(const ZydisDecodedInstruction& instruction) {
  const auto& modrm = instruction.raw.modrm;
  switch (instruction.mnemonic) {
    case ZYDIS_MNEMONIC_CMP:
    case ZYDIS_MNEMONIC_TEST:
    case ZYDIS_MNEMONIC_NOP:
    case ZYDIS_MNEMONIC_PXOR:
    case ZYDIS_MNEMONIC_MOVUPS:
    case ZYDIS_MNEMONIC_MOVAPS:
    case ZYDIS_MNEMONIC_MOVDQU:
    case ZYDIS_MNEMONIC_MOVDQA:
      return true;
    case ZYDIS_MNEMONIC_MOV: {
      // A store through a register other than rsp and rbp.
      const uint8_t opcode = instruction.opcode;
      const bool is_store = opcode == 0x88 || opcode == 0x89 || opcode == 0xc6 || opcode == 0xc7;
      return is_store && modrm.mod != 3 && modrm.rm != 4 && modrm.rm != 5;
    }
    default:
      return false;
  }
}

}  // namespace

std::optional<PointerHolders::Slot> PointerHolders::slot_of(
    const ZydisDecodedOperand& operand) const {
  if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY || operand.mem.index != ZYDIS_REGISTER_NONE)
    return std::nullopt;
  const auto displacement = static_cast<int32_t>(operand.mem.disp.value);
  if (operand.mem.base == ZYDIS_REGISTER_RBP) return Slot{displacement, true};
  if (operand.mem.base == ZYDIS_REGISTER_RSP) return Slot{stack_offset_ + displacement, false};
  return std::nullopt;
}

bool PointerHolders::holds(Slot slot) const {
  return std::count(slots_.begin(), slots_.begin() + slot_count_, slot) != 0;
}

bool PointerHolders::holds(const ZydisDecodedOperand& operand) const {
  if (operand.size != 64) return false;
  if (is_register(operand)) return in(register_of(operand.reg.value));
  const std::optional<Slot> slot = slot_of(operand);
  return slot && holds(*slot);
}

void PointerHolders::assign(Slot slot, bool is_pointer) {
  slot_count_ = static_cast<uint8_t>(
      std::remove(slots_.begin(), slots_.begin() + slot_count_, slot) - slots_.begin());
  if (is_pointer && slot_count_ < slots_.size()) slots_[slot_count_++] = slot;
}

void PointerHolders::assign(const ZydisDecodedOperand& operand, bool is_pointer) {
  is_pointer = is_pointer && operand.size == 64;
  if (is_register(operand)) {
    const RegisterSet target = register_of(operand.reg.value);
    registers_ = is_pointer ? registers_ | target : registers_ & ~target;
  } else if (const std::optional<Slot> slot = slot_of(operand)) {
    assign(*slot, is_pointer);
  }
}

void PointerHolders::add(const ZydisDecodedOperand& target, const ZydisDecodedOperand& amount,
                         int sign) {
  if (is_register(target) && target.reg.value == ZYDIS_REGISTER_RSP &&
      amount.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
    stack_offset_ += static_cast<int32_t>(sign * amount.imm.value.s);
  } else if (sign > 0) {
    assign(target, holds(target) || holds(amount));
  } else {
    // The difference of two pointers is a length.
    assign(target, holds(target) && !holds(amount));
  }
}

void PointerHolders::apply(Decoder& decoder) {
  const ZydisDecodedInstruction& instruction = decoder.instruction();
  if (moves_no_pointer(instruction)) return;
  const std::span<const ZydisDecodedOperand> operands = decoder.operands();
  if (operands.size() < 2) {
    registers_ &= ~decoder.written_registers();
    return;
  }
  const ZydisDecodedOperand& first = operands[0];
  const ZydisDecodedOperand& second = operands[1];

  if (instruction.meta.category == ZYDIS_CATEGORY_CMOV) {
    assign(first, holds(first) || holds(second));
    return;
  }
  switch (instruction.mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
      assign(first, holds(second));
      break;
    case ZYDIS_MNEMONIC_LEA:
      assign(first, in(register_of(second.mem.base)) ||
                        (second.mem.scale == 1 && in(register_of(second.mem.index))));
      break;
    case ZYDIS_MNEMONIC_ADD:
      add(first, second, 1);
      break;
    case ZYDIS_MNEMONIC_SUB:
      add(first, second, -1);
      break;
    // These align, tag or nudge a pointer.
    case ZYDIS_MNEMONIC_AND:
    case ZYDIS_MNEMONIC_OR:
      assign(first, holds(first) || holds(second));
      break;
    case ZYDIS_MNEMONIC_INC:
    case ZYDIS_MNEMONIC_DEC:
      assign(first, holds(first));
      break;
    case ZYDIS_MNEMONIC_PUSH: {
      const bool is_pointer = holds(first);
      stack_offset_ -= kWord;
      assign(Slot{stack_offset_, false}, is_pointer);
      break;
    }
    case ZYDIS_MNEMONIC_POP: {
      const Slot top{stack_offset_, false};
      assign(first, holds(top));
      assign(top, false);
      stack_offset_ += kWord;
      break;
    }
    default:
      registers_ &= ~decoder.written_registers();
  }
}

void PointerHolders::apply_call(bool returns_first_argument) {
  const RegisterSet result = returns_first_argument && in(kRdi) ? kRax : 0;
  registers_ = (registers_ & kCalleeSaved) | result;
}

}  // namespace cling::site
