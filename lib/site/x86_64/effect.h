// What one instruction does, as far as following a pointer is concerned.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "site/x86_64/decoder.h"

namespace cling::site {

// Registers, or a stack slot. Empty for a constant, and for memory that is not followed.
struct Place {
  RegisterSet registers = 0;
  // For a slot, kRsp or kRbp.
  RegisterSet base = 0;
  int32_t offset = 0;

  bool operator==(const Place&) const = default;
};

struct Effect {
  enum class Kind : uint8_t {
    kCopy,       // `target` gets `source`. With neither, the instruction is of no interest.
    kCombine,    // `target` gets either, or a mix: add, and, or, cmov.
    kSubtract,   // `source` from `target`.
    kTest,       // Compares `source` with zero.
    kPush,       // `source`.
    kPop,        // Into `target`.
    kMoveStack,  // By `amount`.
    kCall,       // From here on, each kind transfers control.
    kJump,
    kBranch,
    kBranchIfZero,
    kBranchUnlessZero,
    kReturn,
    kTrap,
  };
  // Where a call, jump or branch goes: `amount` bytes past the instruction's end, or through the
  // pointer that lies there.
  enum class Way : uint8_t { kUnknown, kDirect, kThroughPointer };

  Kind kind = Kind::kCopy;
  Way way = Way::kUnknown;
  uint8_t length = 0;
  int32_t amount = 0;
  Place target = {};
  Place source = {};

  bool leaves_straight_code() const { return kind >= Kind::kCall; }
  bool operator==(const Effect&) const = default;
};

// Of the instruction that Zydis has just decoded.
Effect decoded_effect(Decoder& decoder);
std::optional<Effect> decoded_effect_at(CodeReader& code, uintptr_t address);

// The same answer in a tenth of the time, for the encodings that make up most compiled code.
// Nothing for any other. It may read all of `code`.
std::optional<Effect> common_effect(std::span<const uint8_t, ZYDIS_MAX_INSTRUCTION_LENGTH> code);

// Nothing if there is no valid, readable instruction at `address`.
inline std::optional<Effect> effect_at(CodeReader& code, uintptr_t address) {
  constexpr size_t kLongest = ZYDIS_MAX_INSTRUCTION_LENGTH;
  const std::span<const uint8_t> bytes = code.bytes_from(address, kLongest);
  std::optional<Effect> effect =
      bytes.size() == kLongest ? common_effect(bytes.first<kLongest>()) : std::nullopt;
  if (!effect) effect = decoded_effect_at(code, address);
  return effect;
}

}  // namespace cling::site
