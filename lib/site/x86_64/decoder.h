// Zydis, behind a check that the code can be read.
#pragma once

#include <Zydis/Decoder.h>

#include <array>
#include <cstdint>
#include <span>

#include "site/code_reader.h"
#include "site/registers.h"

namespace cling::site {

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
