#include "site/x86_64/decoder.h"

namespace cling::site {

RegisterSet register_of(ZydisRegister name) {
  const auto numbered = [](int number) { return static_cast<RegisterSet>(1U << number); };
  // Zydis lists the 16-, 32- and 64-bit names in three runs of sixteen.
  if (name >= ZYDIS_REGISTER_AX && name <= ZYDIS_REGISTER_R15)
    return numbered((name - ZYDIS_REGISTER_AX) % 16);
  // The byte names run al to bl, ah to bh, then spl to r15b.
  if (name >= ZYDIS_REGISTER_AH && name <= ZYDIS_REGISTER_R15B)
    return numbered(name - ZYDIS_REGISTER_AH);
  if (name >= ZYDIS_REGISTER_AL && name <= ZYDIS_REGISTER_BL)
    return numbered(name - ZYDIS_REGISTER_AL);
  return 0;
}

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): operands() fills operands_.
Decoder::Decoder(CodeReader& code) : code_(code) {
  ZydisDecoderInit(&decoder_, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
}

bool Decoder::decode(uintptr_t address) {
  const std::span<const uint8_t> bytes = code_.bytes_from(address, ZYDIS_MAX_INSTRUCTION_LENGTH);
  has_operands_ = false;
  return !bytes.empty() && ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(
                               &decoder_, &context_, bytes.data(), bytes.size(), &instruction_));
}

std::span<const ZydisDecodedOperand> Decoder::operands() {
  if (!has_operands_ && instruction_.operand_count != 0) {
    has_operands_ = ZYAN_SUCCESS(ZydisDecoderDecodeOperands(
        &decoder_, &context_, &instruction_, operands_.data(), instruction_.operand_count));
  }
  return {operands_.data(), has_operands_ ? instruction_.operand_count : size_t{0}};
}

RegisterSet Decoder::written_registers() {
  RegisterSet written = 0;
  for (const ZydisDecodedOperand& operand : operands()) {
    if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER &&
        (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0)
      written |= register_of(operand.reg.value);
  }
  return written;
}

bool follows_call(CodeReader& code, uintptr_t address) {
  constexpr size_t kLongestCall = 7;
  const std::span<const uint8_t> bytes = code.bytes_before(address, kLongestCall);
  if (bytes.empty()) return true;
  for (size_t length = 2; length <= bytes.size(); ++length) {
    const std::span<const uint8_t> call = bytes.last(length);
    const bool is_direct = length == 5 && call[0] == 0xe8;
    const bool is_indirect = call[0] == 0xff && (call[1] & 0x38) == 0x10;
    if (is_direct || is_indirect) return true;
  }
  return false;
}

}  // namespace cling::site
