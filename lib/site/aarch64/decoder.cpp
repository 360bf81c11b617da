#include "site/aarch64/decoder.h"

#include <algorithm>

namespace cling::site {
namespace {

using Kind = Effect::Kind;
using enum Instruction::Field;

Effect effect_of(Kind kind, RegisterSet target, RegisterSet source) {
  return {.kind = kind, .target = {target}, .source = {source}};
}

Effect compute(RegisterSet target, RegisterSet source) {
  return effect_of(Kind::kCompute, target, source);
}

// No pointer comes out of an operation on 32 bits.
Effect if_wide(Instruction in, Kind kind, RegisterSet target, RegisterSet source) {
  return effect_of(in.is_wide() ? kind : Kind::kCompute, target, source);
}

// The forms that set flags write to the zero register, and the others to the stack pointer.
RegisterSet target_of_sum(Instruction in) {
  return in.bit(29) ? in.general(kRd) : in.general_or_stack(kRd);
}

Effect add_immediate(Instruction in) {
  const RegisterSet target = target_of_sum(in);
  const RegisterSet base = in.general_or_stack(kRn);
  const auto amount = static_cast<int32_t>(in.bits(21, 10) << (in.bit(22) ? 12 : 0));
  if (!in.is_wide()) return compute(target, base);
  if (target == 0) return effect_of(amount == 0 ? Kind::kTest : Kind::kCompute, 0, base);
  return sum_effect(target, base, in.bit(30) ? -amount : amount);
}

Effect logical_immediate(Instruction in) {
  constexpr uint32_t kExclusiveOr = 2;
  constexpr uint32_t kAndSettingFlags = 3;
  const uint32_t operation = in.bits(30, 29);
  const RegisterSet target =
      operation == kAndSettingFlags ? in.general(kRd) : in.general_or_stack(kRd);
  // This realigns a frame, which leaves it about where it was.
  if (target == kStackPointer) return sum_effect(target, in.general(kRn), 0);
  return if_wide(in, operation == kExclusiveOr ? Kind::kCompute : Kind::kMix, target,
                 in.general(kRn));
}

Effect data_immediate(Instruction in) {
  const RegisterSet target = in.general(kRd);
  const RegisterSet first = in.general(kRn);
  switch (in.bits(25, 23)) {
    case 2:
      return add_immediate(in);
    case 3:  // minimum and maximum; addg and subg
      if (in.bit(22)) return compute(target, first);
      return sum_effect(in.general_or_stack(kRd), in.general_or_stack(kRn), 0);
    case 4:
      return logical_immediate(in);
    case 5:  // movk; movn and movz
      return if_wide(in, Kind::kMix, target, in.bits(30, 29) == 3 ? target : 0);
    case 6:  // Bitfields: an insertion, or a shift to the left or the right.
      if (in.bits(30, 29) == 1) return if_wide(in, Kind::kMix, target, target | first);
      return effect_of(in.bits(15, 10) < in.bits(21, 16) ? Kind::kScale : Kind::kCompute, target,
                       first);
    case 7:  // autiasppc and autibsppc; extr
      return in.bits(30, 29) == 3 ? Effect{} : compute(target, first | in.general(kRm));
    default:  // adr and adrp
      return compute(target, 0);
  }
}

Effect logical_register(Instruction in) {
  constexpr uint32_t kExclusiveOr = 2;
  const RegisterSet target = in.general(kRd);
  const RegisterSet sources = in.general(kRn) | in.general(kRm);
  // With no shift and no inversion, `orr` with zero is `mov`.
  if (in.is(0x7fe0ffe0, 0x2a0003e0)) return if_wide(in, Kind::kCopy, target, sources);
  const bool keeps_pointer = in.bits(30, 29) != kExclusiveOr && in.general(kRn) != 0;
  return if_wide(in, keeps_pointer ? Kind::kMix : Kind::kCompute, target, sources);
}

Effect add_register(Instruction in) {
  const bool is_extended = in.bit(21);
  const RegisterSet target = is_extended ? target_of_sum(in) : in.general(kRd);
  const RegisterSet base = is_extended ? in.general_or_stack(kRn) : in.general(kRn);
  if (!in.is_wide() || target == 0) return compute(target, base | in.general(kRm));
  const uint32_t shift = is_extended ? in.bits(12, 10) : std::min(in.bits(15, 10), 30U);
  const bool shifts_left = is_extended || in.bits(23, 22) == 0;
  return {.kind = in.bit(30) ? Kind::kDifference : Kind::kAddress,
          .amount = shifts_left ? 1 << shift : 0,
          .target = {target},
          .source = {0, base, in.general(kRm)}};
}

Effect data_register(Instruction in) {
  if (!in.bit(28)) return in.bit(24) ? add_register(in) : logical_register(in);
  const RegisterSet target = in.general(kRd);
  const RegisterSet sources = in.general(kRn) | in.general(kRm);
  switch (in.bits(24, 21)) {
    case 0:  // With a carry; addpt and subpt; the rest change only flags.
      if (in.bits(15, 10) == 0) return compute(target, sources);
      if (in.bits(15, 13) != 1) return {};
      return effect_of(Kind::kMix, in.general_or_stack(kRd), sources);
    case 2:  // ccmp
      return {};
    case 4:  // csel and its variants
      return if_wide(in, Kind::kMix, target, sources);
    case 6:  // Two sources; one source; or a pointer's signature, which Rd has.
      if (!in.bit(30)) return compute(target, sources);
      return in.bit(16) ? effect_of(Kind::kMix, target, target) : compute(target, in.general(kRn));
    default:  // A product and an addend. Whether a factor is constant takes the code before it.
      return {.kind = Kind::kAddress, .target = {target}, .source = {0, in.general(kRa), sources}};
  }
}

Effect data_vector(Instruction in) {
  const RegisterSet target = in.vector(kRd);
  const bool is_scalar_float = in.is(0x5f000000, 0x1e000000);
  if (is_scalar_float && (!in.bit(21) || in.bits(15, 10) == 0)) {  // Conversions, and fmov.
    const uint32_t operation = in.bits(18, 16);
    const Kind kind = in.is_wide() && operation >= 6 ? Kind::kCopy : Kind::kCompute;
    if (operation == 2 || operation == 3 || operation == 7)
      return effect_of(kind, target, in.general(kRn));
    return effect_of(kind, in.general(kRd), in.vector(kRn));
  }
  if (is_scalar_float && (in.bits(13, 10) == 8 || in.bits(11, 10) == 1)) return {};  // Comparisons.
  if (in.is(0xbfe0fc00, 0x0e000c00)) return compute(target, in.general(kRn));        // dup
  if (in.is(0xbfe0fc00, 0x0e001c00)) return compute(target, target | in.general(kRn));  // ins
  if (in.is(0xbfe0ec00, 0x0e002c00)) return compute(in.general(kRd), in.vector(kRn));  // smov, umov
  const bool is_constant =
      in.is(0x9ff80400, 0x0f000400) || (is_scalar_float && in.bits(12, 10) == 4);
  // Rm is part of the opcode where there is only one source, and then adds a source too many.
  return compute(target, is_constant ? 0 : in.vector(kRn) | in.vector(kRm));
}

Effect direct(Kind kind, int32_t instructions) {
  return {.kind = kind, .way = Effect::Way::kDirect, .amount = (instructions - 1) * 4};
}

Effects branch_on_zero(Instruction in) {
  if (!in.is_wide()) return direct(Kind::kBranch, in.signed_bits(23, 5));
  Effects effects = effect_of(Kind::kTest, 0, in.general(kRd));
  effects.add(
      direct(in.bit(24) ? Kind::kBranchUnlessZero : Kind::kBranchIfZero, in.signed_bits(23, 5)));
  return effects;
}

// With or without a signature.
Effect branch_to_register(Instruction in) {
  constexpr std::array kKinds{Kind::kJump, Kind::kCall, Kind::kReturn};
  const uint32_t operation = in.bits(23, 21);
  if (operation >= kKinds.size()) return Effect{Kind::kTrap};
  return effect_of(kKinds[operation], 0, in.general(kRn));
}

Effects control(Instruction in) {
  if (in.is(0x7c000000, 0x14000000))
    return direct(in.bit(31) ? Kind::kCall : Kind::kJump, in.signed_bits(25, 0));
  if (in.is(0x7e000000, 0x34000000)) return branch_on_zero(in);
  if (in.is(0x7e000000, 0x36000000)) return direct(Kind::kBranch, in.signed_bits(18, 5));  // tbz
  if (in.is(0x7e000000, 0x74000000)) return direct(Kind::kBranch, in.signed_bits(13, 5));  // cbgt
  if (in.is(0xff000000, 0x54000000)) {
    constexpr std::array kKinds{Kind::kBranchIfZero, Kind::kBranchUnlessZero, Kind::kBranch};
    return direct(kKinds[std::min(in.bits(3, 0), 2U)], in.signed_bits(23, 5));
  }
  if (in.is(0xffc0001f, 0x5500001f)) return Effect{Kind::kReturn};  // retaasppc
  if (in.is(0xfe000000, 0xd6000000)) return branch_to_register(in);
  if (in.is(0xffe0001f, 0xd4000001)) return compute(kResult, 0);  // svc
  // Hints, among them `bti` and `paciasp`; barriers; and system registers.
  if (in.is(0xff000000, 0xd5000000)) return compute(in.bit(21) ? in.general(kRd) : 0, 0);
  return Effect{Kind::kTrap};
}

}  // namespace

Effects decode(Instruction instruction) {
  switch (instruction.bits(28, 25)) {
    case 0b0000:  // Matrices; udf
      return instruction.bit(31) ? Effect{} : Effect{Kind::kTrap};
    case 0b0001:
    case 0b0011:
      return {};
    case 0b0010:  // Scalable vectors.
      return Effect{};
    case 0b1000:
    case 0b1001:
      return data_immediate(instruction);
    case 0b1010:
    case 0b1011:
      return control(instruction);
    case 0b0101:
    case 0b1101:
      return data_register(instruction);
    case 0b0111:
    case 0b1111:
      return data_vector(instruction);
    default:
      return decode_load_or_store(instruction);
  }
}

}  // namespace cling::site
