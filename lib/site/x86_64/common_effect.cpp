// A short cut past Zydis, which takes about 1,400 instructions to decode one. A test holds it to
// the same answers as decoded_effect().

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "site/x86_64/instructions.h"

namespace cling::site {
namespace {

using Kind = Effect::Kind;

// The operation in bits 3 to 5 of an arithmetic opcode, or of its ModRM byte.
enum Arithmetic : uint8_t {
  kAdd = 0,
  kOr = 1,
  kAnd = 4,
  kSubtract = 5,
  kExclusiveOr = 6,
  kCompare = 7
};

// Reads an instruction that has at most one prefix besides REX, or is padding.
class Reader {
 public:
  explicit Reader(const uint8_t* code) : start_(code), at_(code), is_short_(*code == 0x66) {
    if (is_short_ || *at_ == 0x64) ++at_;
    read_rex();
  }

  uint8_t length() const { return static_cast<uint8_t>(at_ - start_); }

  // The prefix for 16 bits changes more than the width of these.
  bool misreads(const Effect& effect) const {
    return is_short_ && (is_wide() || effect.kind > Kind::kScale);
  }

  std::optional<Effect> read() {
    const uint8_t opcode = *at_++;
    switch (opcode) {
      case 0x88:  // mov
      case 0x89:
        read_sized_operands(opcode);
        return move(operand_, register_);
      case 0x8a:
      case 0x8b:
        read_sized_operands(opcode);
        return move(register_, operand_);
      case 0x8d:  // lea
        read_operands();
        if (operand_.registers != 0) return std::nullopt;
        if (!is_wide()) return compute(register_, {operand_.base | operand_.index});
        return Effect{
            .kind = Kind::kAddress, .amount = scale_, .target = register_, .source = operand_};
      case 0x63:  // movsxd
        read_operands();
        return compute(register_, operand_);
      case 0xc6:  // mov of a constant
      case 0xc7:
        read_sized_operands(opcode);
        take_constant();
        if (extension_ != 0) return std::nullopt;
        return move(operand_, {});
      case 0x84:  // test
      case 0x85:
        read_sized_operands(opcode);
        return operand_ == register_ ? test(operand_) : compute({}, both(operand_, register_));
      case 0x80:  // arithmetic with a constant
      case 0x81:
      case 0x83:
        read_sized_operands(opcode);
        return with_constant(opcode == 0x83 ? take<int8_t>() : take_constant());
      case 0xc0:  // shifts by a constant, by one and by cl
      case 0xc1:
      case 0xd0 ... 0xd3:
        return read_shift(opcode);
      case 0x00 ... 0x0d:
      case 0x10 ... 0x2d:
      case 0x30 ... 0x3d:
        return read_arithmetic(opcode);
      case 0xb8 ... 0xbf:
        take_constant();
        if (is_wide()) take<int32_t>();
        return move(named_by(opcode), {});
      case 0x50 ... 0x57:
        return Effect{.kind = Kind::kPush, .source = named_by(opcode)};
      case 0x58 ... 0x5f:
        return Effect{.kind = Kind::kPop, .target = named_by(opcode)};
      case 0xff:
        return read_step_or_indirect_transfer();
      case 0xf3:
        return length() == 1 ? read_after_repeat_prefix() : std::nullopt;
      case 0xc3:
        return Effect{Kind::kReturn};
      case 0xe8:
        return direct(Kind::kCall, take<int32_t>());
      case 0xe9:
        return direct(Kind::kJump, take<int32_t>());
      case 0xeb:
        return direct(Kind::kJump, take<int8_t>());
      case 0x70 ... 0x7f:
        return branch(opcode, take<int8_t>());
      case 0x0f:
        return read_two_byte_opcode();
      default:
        return read_rarer_opcode(opcode);
    }
  }

 private:
  void read_rex() {
    if ((*at_ & 0xf0) == 0x40) rex_ = *at_++;
  }

  std::optional<Effect> read_rarer_opcode(uint8_t opcode) {
    switch (opcode) {
      case 0xa8:  // test of rax
      case 0xa9:
        is_byte_ = opcode == 0xa8;
        take_constant();
        return compute({}, {kRax});
      case 0xf6:  // test with a constant; not and neg
      case 0xf7:
        read_sized_operands(opcode);
        if (extension_ / 2 == 1) return compute(operand_, operand_);
        take_constant();
        return extension_ == 0 ? std::optional(compute({}, operand_)) : std::nullopt;
      case 0x69:  // imul by a constant
      case 0x6b:
        read_operands();
        opcode == 0x6b ? take<int8_t>() : take_constant();
        return Effect{.kind = Kind::kScale, .target = register_, .source = operand_};
      case 0xb0 ... 0xb7:  // mov of a constant
        take<int8_t>();
        return compute(byte_of(named_by(opcode)), {});
      case 0x68:
      case 0x6a:
        opcode == 0x6a ? take<int8_t>() : take_constant();
        return Effect{Kind::kPush};
      case 0x98:  // sign extensions of rax
        return compute({kRax}, {kRax});
      case 0x99:
        return compute({kRdx}, {kRax});
      case 0x90:  // nop
        return rex_ == 0 ? std::optional(Effect{}) : std::nullopt;
      case 0x2e:
      case 0x66:
        return read_long_padding();
      default:
        return std::nullopt;
    }
  }

  std::optional<Effect> read_arithmetic(uint8_t opcode) {
    if ((opcode & 6) == 6) return std::nullopt;
    if ((opcode & 4) != 0) {  // between rax and a constant
      is_byte_ = (opcode & 1) == 0;
      extension_ = opcode >> 3;
      operand_ = {kRax};
      return with_constant(take_constant());
    }
    // Between a register and an operand, in either direction.
    read_sized_operands(opcode);
    if ((opcode & 2) == 0) return arithmetic(opcode >> 3, operand_, register_);
    return arithmetic(opcode >> 3, register_, operand_);
  }

  Effect read_shift(uint8_t opcode) {
    read_sized_operands(opcode);
    if (opcode >= 0xd2) return compute(operand_, both(operand_, {kRcx}));
    if (opcode < 0xd0) take<int8_t>();
    return {.kind = (extension_ & 5) == 4 ? Kind::kScale : Kind::kCompute,
            .target = operand_,
            .source = operand_};
  }

  // Assemblers lengthen one nop with prefixes.
  std::optional<Effect> read_long_padding() {
    constexpr std::array<uint8_t, 4> kNop{0x2e, 0x0f, 0x1f, 0x84};
    constexpr size_t kLength = kNop.size() + 1 + sizeof(int32_t);
    at_ = start_;
    while (*at_ == 0x66 && length() + kLength < ZYDIS_MAX_INSTRUCTION_LENGTH) ++at_;
    if (!std::equal(kNop.begin(), kNop.end(), at_)) return std::nullopt;
    at_ += kLength;
    return Effect{};
  }

  std::optional<Effect> read_after_repeat_prefix() {
    read_rex();
    if (*at_++ != 0x0f) return std::nullopt;
    const uint8_t opcode = *at_++;
    if (opcode == 0x1e) return *at_++ == 0xfa ? std::optional(Effect{}) : std::nullopt;  // endbr64
    read_operands();
    if (opcode == 0x6f) return move_vector(register_, operand_);  // movdqu
    if (opcode == 0x7f) return move_vector(operand_, register_);
    if (opcode == 0x7e) return compute(vector(register_), vector(operand_));  // movq
    return std::nullopt;
  }

  // Before these, the prefix for 16 bits is a part of the opcode.
  std::optional<Effect> read_integer_vector_operation(uint8_t opcode) {
    if (!std::exchange(is_short_, false)) return std::nullopt;
    read_operands();
    switch (opcode) {
      case 0x6e:  // movd and movq
        return compute(vector(register_), operand_);
      case 0x7e:
        return compute(operand_, vector(register_));
      case 0xd6:
        return compute(vector(operand_), vector(register_));
      case 0x70:  // pshufd
        take<int8_t>();
        [[fallthrough]];
      case 0x6f:  // movdqa
        return move_vector(register_, operand_);
      case 0x7f:
        return move_vector(operand_, register_);
      case 0xef:  // pxor
        if (operand_ == register_) return move_vector(register_, {});
        [[fallthrough]];
      case 0x6c:  // punpcklqdq
        return move_vector(register_, both(register_, operand_));
      default:
        return std::nullopt;
    }
  }

  std::optional<Effect> read_two_byte_opcode() {
    const uint8_t opcode = *at_++;
    if ((opcode & 0xf0) == 0x80) return branch(opcode, take<int32_t>());
    switch (opcode) {
      case 0xb6:  // movzx and movsx
      case 0xbe:
        read_operands();
        return compute(register_, byte_of(operand_));
      case 0xb7:
      case 0xbf:
        read_operands();
        return compute(register_, operand_);
      case 0x10:  // movups and movaps
      case 0x28:
        read_operands();
        return move_vector(register_, operand_);
      case 0x11:
      case 0x29:
        read_operands();
        return move_vector(operand_, register_);
      case 0x57:  // xorps
        read_operands();
        if (operand_ != register_) return std::nullopt;
        return move_vector(register_, {});
      case 0xaf:  // imul
        read_operands();
        return compute(register_, both(register_, operand_));
      case 0x1f:  // nop
        read_operands();
        return Effect{};
      case 0xa3:  // bt
        read_operands();
        return compute({}, both(operand_, register_));
      case 0x90 ... 0x9f:  // set on a condition
        read_operands();
        return compute(byte_of(operand_), {});
      case 0x40 ... 0x4f:  // cmov
        read_operands();
        if (!is_wide()) return compute(register_, both(register_, operand_));
        return Effect{.kind = Kind::kCombine, .target = register_, .source = operand_};
      default:
        return read_integer_vector_operation(opcode);
    }
  }

  std::optional<Effect> read_step_or_indirect_transfer() {
    const bool is_through_pointer = (*at_ & 0xc7) == 0x05;
    read_operands();
    if (extension_ < 2)  // inc and dec
      return is_wide() ? Effect{.kind = Kind::kCombine, .target = operand_}
                       : compute(operand_, operand_);
    if (extension_ == 6) return Effect{.kind = Kind::kPush, .source = operand_};
    if (extension_ != 2 && extension_ != 4) return std::nullopt;
    Effect transfer{extension_ == 2 ? Kind::kCall : Kind::kJump};
    if (is_through_pointer) {
      transfer.way = Effect::Way::kThroughPointer;
      std::memcpy(&transfer.amount, at_ - sizeof transfer.amount, sizeof transfer.amount);
    }
    return transfer;
  }

  // For the opcodes that come in pairs, of which the even one works on bytes.
  void read_sized_operands(uint8_t opcode) {
    read_operands();
    is_byte_ = (opcode & 1) == 0;
    if (!is_byte_) return;
    register_ = byte_of(register_);
    operand_ = byte_of(operand_);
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
      if (index != 0) scale_ = 1 << (base >> 6);
    }
    if (mode == 0 && (base & 7) == 5) {
      take<int32_t>();
      operand_ = {0, 0, index};
      return;
    }
    const int32_t offset = mode == 0 ? 0 : mode == 1 ? take<int8_t>() : take<int32_t>();
    operand_ = {0, numbered(base, kExtendsBase), index, offset};
  }

  Effect with_constant(int32_t constant) const {
    if (extension_ == kCompare && constant == 0) return test(operand_);
    if (!is_wide() || operand_.registers != kRsp || (extension_ != kAdd && extension_ != kSubtract))
      return arithmetic(extension_, operand_, {});
    const int64_t amount = extension_ == kAdd ? constant : -int64_t{constant};
    return {.kind = Kind::kMoveStack, .amount = static_cast<int32_t>(amount)};
  }

  Effect arithmetic(unsigned operation, Place target, Place source) const {
    if (operation == kCompare) return compute({}, both(target, source));
    if (is_wide() && operation == kSubtract)
      return {.kind = Kind::kSubtract, .target = target, .source = source};
    if (is_wide() && (operation == kAdd || operation == kOr || operation == kAnd))
      return {.kind = Kind::kCombine, .target = target, .source = source};
    const bool clears = operation == kExclusiveOr && target == source && target.registers != 0;
    return compute(target, clears ? Place{} : both(target, source));
  }

  Effect move(Place target, Place source) const {
    return {.kind = is_wide() ? Kind::kCopy : Kind::kCompute, .target = target, .source = source};
  }

  static Place vector(Place place) {
    place.registers <<= kFirstVector;
    return place;
  }

  static Effect move_vector(Place target, Place source) {
    const bool has_memory = (target.base | target.index | source.base | source.index) != 0;
    return {.more_words = has_memory ? uint8_t{1} : uint8_t{0},
            .target = vector(target),
            .source = vector(source)};
  }

  Effect test(Place source) const {
    return {.kind = is_wide() ? Kind::kTest : Kind::kCompute, .source = source};
  }

  static Effect compute(Place target, Place source) { return {.target = target, .source = source}; }

  // At most one of them is memory.
  static Place both(Place first, Place second) {
    return {first.registers | second.registers, first.base | second.base,
            first.index | second.index, first.offset | second.offset};
  }

  // Without a prefix, the numbers of rsp to rdi stand for the second bytes of rax to rbx.
  Place byte_of(Place place) const {
    if (rex_ == 0 && place.registers >= kRsp) place.registers >>= 4;
    return place;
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

  int32_t take_constant() {
    if (is_byte_) return take<int8_t>();
    return is_short_ ? take<int16_t>() : take<int32_t>();
  }

  // The bits of the REX prefix.
  static constexpr uint8_t kExtendsBase = 1;
  static constexpr uint8_t kExtendsIndex = 2;
  static constexpr uint8_t kExtendsRegister = 4;
  bool is_wide() const { return (rex_ & 8) != 0 && !is_byte_; }

  Place named_by(uint8_t opcode) const { return {numbered(opcode, kExtendsBase)}; }

  RegisterSet numbered(unsigned field, uint8_t extension) const {
    return static_cast<RegisterSet>(1U << ((field & 7) + ((rex_ & extension) != 0 ? 8 : 0)));
  }

  const uint8_t* start_;
  const uint8_t* at_;
  bool is_short_;
  bool is_byte_ = false;
  uint8_t rex_ = 0;
  // The middle field of the ModRM byte, as a part of the opcode and as a register.
  uint8_t extension_ = 0;
  Place register_;
  Place operand_;
  // Of the operand's index, if it has one.
  int32_t scale_ = 0;
};

}  // namespace

[[gnu::flatten]] std::optional<Effect> common_effect(
    std::span<const uint8_t, ZYDIS_MAX_INSTRUCTION_LENGTH> code) {
  Reader reader(code.data());
  std::optional<Effect> effect = reader.read();
  if (effect && reader.misreads(*effect)) effect.reset();
  if (effect) effect->length = reader.length();
  return effect;
}

}  // namespace cling::site
