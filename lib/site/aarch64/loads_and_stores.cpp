// The part of the decoder for instructions that use memory.

#include "site/aarch64/decoder.h"

namespace cling::site {
namespace {

using Kind = Effect::Kind;
using enum Instruction::Field;

// Of a word, as a power of two.
constexpr unsigned kWordScale = 3;

// Moves 2^`scale` bytes between a register and memory.
struct Access {
  bool is_load;
  unsigned scale;

  Effect of(RegisterSet value, Place memory) const {
    return {.kind = scale == kWordScale ? Kind::kCopy : Kind::kCompute,
            .more_words = scale > kWordScale ? uint8_t{1} : uint8_t{0},
            .target = is_load ? Place{value} : memory,
            .source = is_load ? memory : Place{value}};
  }
};

Place memory_of(Instruction in, int32_t offset = 0) {
  return {0, in.general_or_stack(kRn), 0, offset};
}

RegisterSet value_of(Instruction in, Instruction::Field field) {
  return in.bit(26) ? in.vector(field) : in.general(field);
}

// Two bits say whether the base moves, and when. `add_accesses` gets the effects and an offset.
template <class AddAccesses>
Effects indexed(Instruction in, uint32_t mode, int32_t offset, AddAccesses add_accesses) {
  constexpr uint32_t kAfter = 1;
  constexpr uint32_t kBefore = 3;
  const RegisterSet base = in.general_or_stack(kRn);
  Effects effects;
  if (mode == kBefore) effects.add(sum_effect(base, base, offset));
  add_accesses(effects, mode == kAfter || mode == kBefore ? 0 : offset);
  if (mode == kAfter) effects.add(sum_effect(base, base, offset));
  return effects;
}

Effects pair(Instruction in) {
  const uint32_t size = in.bits(31, 30);
  const Access access{in.bit(22), in.bit(26) ? 2 + size : 2 + size / 2};
  const int32_t width = 1 << access.scale;
  // stgp counts in granules of tags.
  const int32_t unit = in.is(0xc4400000, 0x40000000) ? 16 : width;
  return indexed(
      in, in.bits(24, 23), in.signed_bits(21, 15) * unit, [&](Effects& effects, int32_t offset) {
        const Effect first = access.of(value_of(in, kRd), memory_of(in, offset));
        const Effect second = access.of(value_of(in, kRa), memory_of(in, offset + width));
        // The one that replaces the base comes last.
        const bool swaps = first.target.registers == in.general_or_stack(kRn);
        effects.add(swaps ? second : first);
        effects.add(swaps ? first : second);
      });
}

// Rt gets the old value, and Rs has a part in the new one.
Effects atomic(Instruction in) {
  const unsigned scale = in.bits(31, 30);
  const bool is_only_load = in.is(0x0000f000, 0x0000c000);
  Effects effects;
  if (!is_only_load) effects.add(Access{false, scale}.of(in.general(kRm), memory_of(in)));
  effects.add(Access{true, scale}.of(in.general(kRd), memory_of(in)));
  return effects;
}

Effects single(Instruction in) {
  const uint32_t size = in.bits(31, 30);
  const uint32_t operation = in.bits(23, 22);
  const uint32_t mode = in.bits(11, 10);
  const bool has_register = !in.bit(24) && in.bit(21);
  if (has_register && mode == 0) return in.bit(26) ? Effect{} : atomic(in);
  if (has_register && in.bit(10))  // ldraa, whose offset matters to no search
    return Access{true, kWordScale}.of(in.general(kRd), memory_of(in));
  if (!in.bit(26) && size == 3 && operation == 2) return Effect{};  // prfm

  const Access access =
      in.bit(26) ? Access{in.bit(22), size + (operation & 2) * 2} : Access{operation != 0, size};
  const RegisterSet value = value_of(in, kRd);
  if (has_register) return access.of(value, {0, in.general_or_stack(kRn), in.general(kRm)});
  if (in.bit(24))
    return access.of(value, memory_of(in, static_cast<int32_t>(in.bits(21, 10) << access.scale)));
  return indexed(in, mode, in.signed_bits(20, 12), [&](Effects& effects, int32_t offset) {
    effects.add(access.of(value, memory_of(in, offset)));
  });
}

Effects exclusive_or_ordered(Instruction in) {
  const Access load{true, in.bits(31, 30)};
  const bool is_ordered = in.bit(23);
  const bool has_two = in.bit(21);
  const RegisterSet status = in.general(kRm);
  // cas and casp
  if (has_two && is_ordered) return load.of(status, memory_of(in));
  if (has_two && !in.bit(31))
    return load.of((status | status << 1) & ~kStackPointer, memory_of(in));

  const RegisterSet values = in.general(kRd) | (has_two ? in.general(kRa) : 0);
  Effects effects = Access{in.bit(22), load.scale}.of(values, memory_of(in));
  if (!in.bit(22) && !is_ordered) effects.add({.target = {status}});
  return effects;
}

// ld1 and its like. Only the first vector counts, and a base that moves is not seen to.
Effect structures(Instruction in) {
  const bool is_one_lane = in.bit(24);
  Effect effect = Access{in.bit(22), is_one_lane ? 0U : 4U}.of(in.vector(kRd), memory_of(in));
  if (is_one_lane) effect.source.registers |= effect.target.registers;
  return effect;
}

}  // namespace

Effects decode_load_or_store(Instruction in) {
  if (in.is(0x38000000, 0x38000000)) return single(in);
  if (in.is(0x38000000, 0x28000000)) return pair(in);
  if (in.is(0x3f000000, 0x08000000)) return exclusive_or_ordered(in);
  if (in.is(0xbe000000, 0x0c000000)) return structures(in);
  if (in.is(0x3b000000, 0x18000000))  // A literal, unless it is only prefetched.
    return Effect{.target = {in.bits(31, 30) == 3 ? 0 : value_of(in, kRd)}};
  if (in.is(0x3f200c00, 0x19000000)) {  // ldapur and stlur
    const Access access{in.bits(23, 22) != 0, in.bits(31, 30)};
    return access.of(in.general(kRd), memory_of(in, in.signed_bits(20, 12)));
  }
  // Tags, and the copying of memory, which leaves pointers in the registers that had them.
  return Effect{};
}

}  // namespace cling::site
