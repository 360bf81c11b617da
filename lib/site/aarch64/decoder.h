// One A64 instruction, apart from those around it. The names of classes and fields are those of
// Arm's manual, in "A64 instruction set encoding".
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <span>

#include "site/code_reader.h"
#include "site/effect.h"

namespace cling::site {

class Instruction {
 public:
  static constexpr size_t kSize = 4;

  constexpr explicit Instruction(uint32_t word) : word_(word) {}

  // An invalid one if none can be read there.
  static Instruction at(CodeReader& code, uintptr_t address) {
    uint32_t word = kInvalid;
    if (address % kSize == 0 && !code.bytes_from(address, kSize).empty())
      std::memcpy(&word, pointer_to(address), kSize);
    return Instruction(word);
  }

  constexpr bool is(uint32_t mask, uint32_t pattern) const { return (word_ & mask) == pattern; }
  constexpr bool bit(unsigned index) const { return (word_ >> index & 1) != 0; }
  constexpr uint32_t bits(unsigned high, unsigned low) const {
    return word_ << (31 - high) >> (31 - high + low);
  }
  constexpr int32_t signed_bits(unsigned high, unsigned low) const {
    return static_cast<int32_t>(word_ << (31 - high)) >> (31 - high + low);
  }

  // Where a register's number starts. Rt is where Rd is, Rs where Rm is, and Rt2 where Ra is.
  enum Field : uint8_t { kRd = 0, kRn = 5, kRa = 10, kRm = 16 };
  // The field says whether 31 is the stack pointer or the zero register, which is the empty set.
  constexpr RegisterSet general_or_stack(Field field) const { return x(bits(field + 4, field)); }
  constexpr RegisterSet general(Field field) const {
    return general_or_stack(field) & ~kStackPointer;
  }
  constexpr RegisterSet vector(Field field) const {
    return general_or_stack(field) << kFirstVector;
  }

  // For data processing: whether it works on 64 bits.
  constexpr bool is_wide() const { return bit(31); }

  // What `adr` or `adrp` gives, if it lies at `address`.
  constexpr uintptr_t relative_address(uintptr_t address) const {
    const int64_t distance = int64_t{signed_bits(23, 5)} * 4 + bits(30, 29);
    return bit(31) ? (address / 4096 + distance) * 4096 : address + distance;
  }

 private:
  static constexpr uint32_t kInvalid = 0x02000000;

  uint32_t word_;
};

// In the order that they take place, and without lengths. An invalid instruction has none.
class Effects {
 public:
  Effects() = default;
  Effects(const Effect& only) { add(only); }  // NOLINT(google-explicit-constructor)

  void add(const Effect& effect) { all_[count_++] = effect; }
  std::span<const Effect> all() const { return std::span(all_).first(count_); }

  RegisterSet written() const {
    RegisterSet registers = 0;
    for (const Effect& effect : all())
      registers |=
          effect.kind == Effect::Kind::kMoveStack ? kStackPointer : effect.target.registers;
    return registers;
  }
  bool is_straight() const { return count_ != 0 && !all().back().leaves_straight_code(); }

 private:
  // A pair of registers, and the base of their address.
  std::array<Effect, 3> all_;
  size_t count_ = 0;
};

// It is exact for general registers. Of vector instructions it knows enough to follow a copy or a
// floating-point size, and of scalable ones nothing.
Effects decode(Instruction instruction);
Effects decode_load_or_store(Instruction instruction);

// `target` gets `base` plus `offset`.
inline Effect sum_effect(RegisterSet target, RegisterSet base, int32_t offset) {
  if (target == kStackPointer && base == kStackPointer)
    return {.kind = Effect::Kind::kMoveStack, .amount = offset};
  return {.kind = Effect::Kind::kAddress, .target = {target}, .source = {0, base, 0, offset}};
}

}  // namespace cling::site
