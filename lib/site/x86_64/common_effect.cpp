// A short cut past Zydis, which takes about 1,400 instructions to decode one. A test holds it to
// the same answers as decoded_effect().

#include <cstring>

#include "site/x86_64/effect.h"

namespace cling::site {
namespace {

using Kind = Effect::Kind;

// The operation in bits 3 to 5 of an arithmetic opcode, or of its ModRM byte.
enum Arithmetic : uint8_t { kAdd = 0, kOr = 1, kAnd = 4, kSubtract = 5, kCompare = 7 };

// Reads an instruction that has no prefix but REX.
class Reader {
 public:
  explicit Reader(const uint8_t* code) : start_(code), at_(code) {
    if ((*at_ & 0xf0) == 0x40) rex_ = *at_++;
  }

  uint8_t length() const { return static_cast<uint8_t>(at_ - start_); }

  std::optional<Effect> read() {
    const uint8_t opcode = *at_++;
    switch (opcode) {
      case 0x89:  // mov
        read_operands();
        return move(operand_, register_);
      case 0x8b:  // mov
        read_operands();
        return move(register_, operand_);
      case 0x8d:  // lea
        read_operands();
        if (operand_.registers != 0) return std::nullopt;
        return move(register_, {address_registers_});
      case 0x63:  // movsxd
        read_operands();
        return move(register_, {});
      case 0xc7:  // mov of a constant
        read_operands();
        take<int32_t>();
        if (extension_ != 0) return std::nullopt;
        return move(operand_, {});
      case 0x84:  // test
      case 0x85:
        read_operands();
        return opcode == 0x85 && operand_ == register_ ? test(operand_) : Effect{};
      case 0x80:  // cmp of a byte
        read_operands();
        take<int8_t>();
        return extension_ == kCompare ? std::optional(Effect{}) : std::nullopt;
      case 0x81:  // arithmetic with a constant
      case 0x83:
        read_operands();
        return with_constant(opcode == 0x81 ? take<int32_t>() : take<int8_t>());
      case 0xc1:  // shifts
        read_operands();
        take<int8_t>();
        return Effect{.target = {operand_.registers}};
      case 0xf6:  // test of a byte
        read_operands();
        take<int8_t>();
        return extension_ == 0 ? std::optional(Effect{}) : std::nullopt;
      case 0xff:
        return read_indirect_call();
      case 0xc3:
        return Effect{Kind::kReturn};
      case 0xe8:
        return direct(Kind::kCall, take<int32_t>());
      case 0xe9:
        return direct(Kind::kJump, take<int32_t>());
      case 0xeb:
        return direct(Kind::kJump, take<int8_t>());
      case 0x0f:
        return read_two_byte_opcode();
      default:
        return read_opcode_with_field(opcode);
    }
  }

 private:
  std::optional<Effect> read_opcode_with_field(uint8_t opcode) {
    const Place named{numbered(opcode, kExtendsBase)};
    if ((opcode & 0xf0) == 0x70) return branch(opcode, take<int8_t>());
    if ((opcode & 0xf8) == 0x50) return Effect{.kind = Kind::kPush, .source = named};
    if ((opcode & 0xf8) == 0x58) return Effect{.kind = Kind::kPop, .target = named};
    if ((opcode & 0xf8) == 0xb8) {  // mov of a constant
      at_ += is_wide() ? 8 : 4;
      return move(named, {});
    }
    // Arithmetic between a register and an operand, in either direction.
    if ((opcode & 0xc5) != 0x01) return std::nullopt;
    read_operands();
    if ((opcode & 2) == 0) return arithmetic(opcode >> 3, operand_, register_);
    return arithmetic(opcode >> 3, register_, operand_);
  }

  std::optional<Effect> read_two_byte_opcode() {
    const uint8_t opcode = *at_++;
    if ((opcode & 0xf0) == 0x80) return branch(opcode, take<int32_t>());
    // movzx and movsx; then movups, movaps and nop, which touch no general register.
    const bool extends = (opcode & 0xf6) == 0xb6;
    if (!extends && (opcode | 1) != 0x11 && (opcode | 1) != 0x29 && opcode != 0x1f)
      return std::nullopt;
    read_operands();
    return extends ? move(register_, {}) : Effect{};
  }

  std::optional<Effect> read_indirect_call() {
    constexpr uint8_t kCallThroughPointer = 0x15;
    if (*at_ == kCallThroughPointer) {
      ++at_;
      return Effect{
          .kind = Kind::kCall, .way = Effect::Way::kThroughPointer, .amount = take<int32_t>()};
    }
    read_operands();
    return extension_ == 2 ? std::optional(Effect{Kind::kCall}) : std::nullopt;
  }

  // The ModRM byte, and any SIB byte and displacement.
  void read_operands() {
    const uint8_t modrm = *at_++;
    const unsigned mode = modrm >> 6;
    extension_ = (modrm >> 3) & 7;
    register_ = {numbered(extension_, kExtendsRegister)};
    if (mode == 3) {
      operand_ = {numbered(modrm, kExtendsBase)};
      return;
    }
    uint8_t base = modrm;
    RegisterSet index = 0;
    if ((modrm & 7) == 4) {
      base = *at_++;
      index = numbered(base >> 3, kExtendsIndex) & ~kRsp;
      if (base >> 6 == 0) address_registers_ = index;
    }
    if (mode == 0 && (base & 7) == 5) {
      take<int32_t>();
      return;
    }
    const int32_t offset = mode == 0 ? 0 : mode == 1 ? take<int8_t>() : take<int32_t>();
    const RegisterSet base_register = numbered(base, kExtendsBase);
    address_registers_ |= base_register;
    if (index == 0 && (base_register & (kRsp | kRbp)) != 0) operand_ = {0, base_register, offset};
  }

  Effect with_constant(int32_t constant) const {
    if (extension_ == kCompare && constant == 0) return test(operand_);
    if (!is_wide() || operand_.registers != kRsp || (extension_ != kAdd && extension_ != kSubtract))
      return arithmetic(extension_, operand_, {});
    const int64_t amount = extension_ == kAdd ? constant : -int64_t{constant};
    return {.kind = Kind::kMoveStack, .amount = static_cast<int32_t>(amount)};
  }

  Effect arithmetic(unsigned operation, Place target, Place source) const {
    if (operation == kCompare) return {};
    if (is_wide() && operation == kSubtract)
      return {.kind = Kind::kSubtract, .target = target, .source = source};
    if (is_wide() && (operation == kAdd || operation == kOr || operation == kAnd))
      return {.kind = Kind::kCombine, .target = target, .source = source};
    return {.target = {target.registers}};
  }

  Effect move(Place target, Place source) const {
    return {.target = target, .source = is_wide() ? source : Place{}};
  }

  Effect test(Place source) const {
    return is_wide() ? Effect{.kind = Kind::kTest, .source = source} : Effect{};
  }

  static Effect direct(Kind kind, int32_t distance) {
    return {.kind = kind, .way = Effect::Way::kDirect, .amount = distance};
  }

  static Effect branch(uint8_t opcode, int32_t distance) {
    const unsigned condition = opcode & 0x0f;
    if (condition == 4) return direct(Kind::kBranchIfZero, distance);
    return direct(condition == 5 ? Kind::kBranchUnlessZero : Kind::kBranch, distance);
  }

  template <class T>
  int32_t take() {
    T value;
    std::memcpy(&value, at_, sizeof value);
    at_ += sizeof value;
    return value;
  }

  // The bits of the REX prefix.
  static constexpr uint8_t kExtendsBase = 1;
  static constexpr uint8_t kExtendsIndex = 2;
  static constexpr uint8_t kExtendsRegister = 4;
  bool is_wide() const { return (rex_ & 8) != 0; }

  RegisterSet numbered(unsigned field, uint8_t extension) const {
    return static_cast<RegisterSet>(1U << ((field & 7) + ((rex_ & extension) != 0 ? 8 : 0)));
  }

  const uint8_t* start_;
  const uint8_t* at_;
  uint8_t rex_ = 0;
  // The middle field of the ModRM byte, as a part of the opcode and as a register.
  uint8_t extension_ = 0;
  Place register_;
  Place operand_;
  // Those that the operand's address adds up unscaled.
  RegisterSet address_registers_ = 0;
};

}  // namespace

[[gnu::flatten]] std::optional<Effect> common_effect(
    std::span<const uint8_t, ZYDIS_MAX_INSTRUCTION_LENGTH> code) {
  Reader reader(code.data());
  std::optional<Effect> effect = reader.read();
  if (effect) effect->length = reader.length();
  return effect;
}

}  // namespace cling::site
