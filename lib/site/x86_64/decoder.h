// Zydis, behind a check that the code can be read.
#pragma once

#include <Zydis/Decoder.h>

#include <array>
#include <cstdint>
#include <span>

#include "site/code_reader.h"

namespace cling::site {

// One bit for each general register, by its number in the instruction encoding, and then one for
// each of the first sixteen vector registers.
using RegisterSet = uint32_t;
inline constexpr unsigned kFirstVector = 16;

inline constexpr RegisterSet kRax = 1U << 0;
inline constexpr RegisterSet kRcx = 1U << 1;
inline constexpr RegisterSet kRdx = 1U << 2;
inline constexpr RegisterSet kRsp = 1U << 4;
inline constexpr RegisterSet kRbp = 1U << 5;
inline constexpr RegisterSet kRsi = 1U << 6;
inline constexpr RegisterSet kRdi = 1U << 7;
inline constexpr RegisterSet kR8 = 1U << 8;
inline constexpr RegisterSet kR9 = 1U << 9;
inline constexpr RegisterSet kCalleeSaved = 0xf028;  // rbx, rbp, r12 to r15
inline constexpr std::array kArgumentRegisters{kRdi, kRsi, kRdx, kRcx, kR8, kR9};

// The register that `name` is all or part of, or the empty set.
RegisterSet register_of(ZydisRegister name);

class Decoder {
 public:
  explicit Decoder(CodeReader& code);

  // False if there is no valid, readable instruction at `address`.
  bool decode(uintptr_t address);

  // These describe the instruction last decoded.
  const ZydisDecodedInstruction& instruction() const { return instruction_; }
  // Operands cost as much again as the instruction, so they are decoded only here.
  std::span<const ZydisDecodedOperand> operands();

 private:
  CodeReader& code_;
  ZydisDecoder decoder_{};
  ZydisDecoderContext context_{};
  ZydisDecodedInstruction instruction_{};
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands_;
  bool has_operands_ = false;
};

}  // namespace cling::site
