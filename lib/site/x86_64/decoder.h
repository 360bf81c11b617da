// Zydis, behind a check that the code can be read.
#pragma once

#include <Zydis/Decoder.h>

#include <array>
#include <cstdint>
#include <span>

#include "os/extent.h"

namespace cling::site {

// One bit for each general register, by its number in the instruction encoding.
using RegisterSet = uint16_t;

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

// The general register that `name` is all or part of, or the empty set.
RegisterSet register_of(ZydisRegister name);

class Decoder {
 public:
  Decoder();

  // The bytes that can be read of the `limit` before, or from, `address`.
  std::span<const uint8_t> bytes_before(uintptr_t address, size_t limit);
  std::span<const uint8_t> bytes_from(uintptr_t address, size_t limit) {
    if (last_page_.contains(address) && address + limit <= last_page_.end) [[likely]]
      return {pointer_to<const uint8_t>(address), limit};
    return probe_bytes_from(address, limit);
  }

  // False if there is no valid, readable instruction at `address`.
  bool decode(uintptr_t address);

  // These describe the instruction last decoded.
  const ZydisDecodedInstruction& instruction() const { return instruction_; }
  uintptr_t next_address() const { return next_address_; }
  // Operands cost as much again as the instruction, so they are decoded only here.
  std::span<const ZydisDecodedOperand> operands();
  RegisterSet written_registers();

 private:
  bool is_readable(uintptr_t address);
  std::span<const uint8_t> probe_bytes_from(uintptr_t address, size_t limit);

  ZydisDecoder decoder_{};
  ZydisDecoderContext context_{};
  ZydisDecodedInstruction instruction_{};
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands_;
  bool has_operands_ = false;
  uintptr_t next_address_ = 0;
  // The pages last found readable, which saves a system call for most instructions.
  std::array<uintptr_t, 8> readable_pages_{};
  size_t probes_ = 0;
  Extent last_page_;
};

// Whether the bytes before `address` can be a call instruction. True if they cannot be read.
bool follows_call(uintptr_t address);

}  // namespace cling::site
