// What one instruction does, as far as following a pointer or a size is concerned.
#pragma once

#include <cstdint>

#include "site/registers.h"

namespace cling::site {

// Registers, memory that registers address, or both. Empty for a constant or a global.
struct Place {
  RegisterSet registers = 0;
  RegisterSet base = 0;
  RegisterSet index = 0;
  int32_t offset = 0;

  bool operator==(const Place&) const = default;
};

struct Effect {
  enum class Kind : uint8_t {
    kCompute,     // `target`, if any, gets something made of `source` that is no pointer.
    kScale,       // The same, and a constant multiplies it.
    kCopy,        // `target` gets `source`. From here on, the operands are 64 bits wide.
    kAddress,     // `target` gets the address of `source`, whose index is scaled by `amount`. That
                  // is zero if the factor is no constant.
    kCombine,     // `target` gets either, or a mix: add, and, or, cmov.
    kSubtract,    // `source` from `target`.
    kMix,         // As kCombine, but only of the registers of `source`.
    kDifference,  // `target` gets the base of `source` less its index, scaled as for kAddress.
    kTest,        // Compares `source` with zero.
    kPush,        // `source`.
    kPop,         // Into `target`.
    kMoveStack,   // By `amount`.
    kCall,        // From here on, each kind transfers control.
    kBranch,
    kBranchIfZero,
    kBranchUnlessZero,
    kJump,  // From here on, never to the next instruction.
    kReturn,
    kTrap,
  };
  // Where a call, jump or branch goes: `amount` bytes past the instruction's end, or through the
  // pointer that lies there.
  enum class Way : uint8_t { kUnknown, kDirect, kThroughPointer };

  Kind kind = Kind::kCompute;
  Way way = Way::kUnknown;
  uint8_t length = 0;
  // The words of memory that it reads or writes, after the first.
  uint8_t more_words = 0;
  int32_t amount = 0;
  Place target = {};
  Place source = {};

  bool leaves_straight_code() const { return kind >= Kind::kCall; }
  bool ends_block() const { return kind >= Kind::kJump; }
  bool operator==(const Effect&) const = default;
};

}  // namespace cling::site
