#include "site/aarch64/look_back.h"

#include <bit>

namespace cling::site {
namespace {

using enum Instruction::Field;

// A run of ones, rotated within an element that repeats.
uint64_t bit_mask_of(Instruction in) {
  const uint32_t ones = in.bits(15, 10);
  const uint32_t width = std::bit_floor(in.bits(22, 22) << 6 | (~ones & 63) | 2);
  uint64_t mask = (uint64_t{2} << ones % width) - 1;
  for (uint32_t done = width; done < 64; done *= 2) mask |= mask << done;
  return std::rotr(mask, static_cast<int>(in.bits(21, 16)));
}

// Of the instruction at the end of `window`, before its width applies.
std::optional<uint64_t> result_of(CodeReader& code, Extent window, Instruction in) {
  const unsigned shift = 16 * in.bits(22, 21);
  const uint64_t half = uint64_t{in.bits(20, 5)} << shift;
  if (in.is(0x7f800000, 0x52800000)) return half;             // movz
  if (in.is(0x7f800000, 0x12800000)) return ~half;            // movn
  if (in.is(0x7f8003e0, 0x320003e0)) return bit_mask_of(in);  // orr with zero
  if (in.is(0x7fe0ffe0, 0x2a0003e0)) return constant_after(code, window, in.general(kRm));  // mov
  if (in.is(0x7f800000, 0x72800000)) {                                                      // movk
    if (const std::optional<uint64_t> old = constant_after(code, window, in.general(kRd)))
      return (*old & ~(uint64_t{0xffff} << shift)) | half;
  }
  if (in.is(0x7fc00000, 0x11000000)) {  // add
    if (const std::optional<uint64_t> base = constant_after(code, window, in.general(kRn)))
      return *base + in.bits(21, 10);
  }
  return std::nullopt;
}

}  // namespace

uintptr_t find_writer(CodeReader& code, Extent window, RegisterSet one) {
  for (uintptr_t address = window.end; address > window.begin;) {
    address -= Instruction::kSize;
    const Effects effects = decode(Instruction::at(code, address));
    if (!effects.is_straight()) break;
    if ((effects.written() & one) != 0) return address;
  }
  return 0;
}

std::optional<uint64_t> constant_after(CodeReader& code, Extent window, RegisterSet one) {
  window.end = find_writer(code, window, one);
  if (window.end == 0) return std::nullopt;
  const Instruction in = Instruction::at(code, window.end);
  if (in.is(0x1f000000, 0x10000000)) return in.relative_address(window.end);
  const std::optional<uint64_t> result = result_of(code, window, in);
  return result && !in.is_wide() ? static_cast<uint32_t>(*result) : result;
}

}  // namespace cling::site
