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
  // And the vectors of 128, 256 and 512 bits in three runs of thirty-two.
  const int vector = (name - ZYDIS_REGISTER_XMM0) % 32;
  if (name >= ZYDIS_REGISTER_XMM0 && name <= ZYDIS_REGISTER_ZMM31 && vector < 16)
    return numbered(vector) << kFirstVector;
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

}  // namespace cling::site
