// Looks for `mov $size, %register` shortly before a call.

#include <algorithm>
#include <cstring>

#include "site/code.h"
#include "site/x86_64/effect.h"

namespace cling::site {
namespace {

constexpr size_t kWindow = 32;
constexpr size_t kLongestCall = 7;
constexpr size_t kLargestHeader = 32;

// Whether a short jump in `code` could land after `move`, as in `n < 64 ? 64 : n`.
bool may_be_skipped(std::span<const uint8_t> code, uintptr_t move, uintptr_t return_address) {
  for (size_t at = 0; at + 1 < code.size() && address_of(&code[at]) + 2 <= move; ++at) {
    if ((code[at] & 0xf0) != 0x70 && code[at] != 0xeb) continue;
    const uintptr_t target = address_of(&code[at]) + 2 + code[at + 1];
    if (target >= move + 5 && target < return_address) return true;
  }
  return false;
}

// Whether straight code leads from `address` to the call, and leaves `argument` as it is.
bool reaches_call(CodeReader& reader, uintptr_t address, RegisterSet argument,
                  uintptr_t return_address) {
  while (address < return_address) {
    const std::optional<Effect> effect = effect_at(reader, address);
    if (!effect) return false;
    address += effect->length;
    if (effect->kind == Effect::Kind::kCall) return address == return_address;
    if (effect->leaves_straight_code() || (effect->target.registers & argument) != 0) return false;
  }
  return false;
}

// The constant that the call passes in one of `arguments`, if `accept` takes it; otherwise 0.
template <class Accept>
size_t find_constant(CodeReader& reader, uintptr_t return_address, RegisterSet arguments,
                     Accept accept) {
  const std::span<const uint8_t> code = reader.bytes_before(return_address, kWindow + kLongestCall);
  constexpr size_t kMoveLength = 5;
  for (size_t at = 0; at + kMoveLength < code.size(); ++at) {
    if ((code[at] & 0xf8) != 0xb8) continue;
    uint32_t value = 0;
    std::memcpy(&value, &code[at + 1], sizeof value);
    if (value == 0 || !accept(value)) continue;

    // The byte before may be a prefix that selects r8d to r15d. It may also end another
    // instruction, which only costs a step more.
    const bool is_extended = at > 0 && code[at - 1] == 0x41;
    const auto argument = static_cast<RegisterSet>(1U << (code[at] % 8 + (is_extended ? 8 : 0)));
    const uintptr_t move = address_of(&code[at]);
    if ((argument & arguments) != 0 && !may_be_skipped(code, move, return_address) &&
        reaches_call(reader, move + kMoveLength, argument, return_address))
      return value;
  }
  return 0;
}

}  // namespace

bool passes_constant_size(CodeReader& reader, uintptr_t return_address, size_t size,
                          SizeArgument argument) {
  const auto passes = [&](RegisterSet where, size_t wanted) {
    return find_constant(reader, return_address, where,
                         [wanted](size_t value) { return value == wanted; }) != 0;
  };
  const auto passes_product = [&](RegisterSet first, RegisterSet second) {
    const size_t factor = find_constant(reader, return_address, first,
                                        [size](size_t value) { return size % value == 0; });
    return factor != 0 && passes(second, size / factor);
  };

  switch (argument) {
    case SizeArgument::kFirst:
      return passes(kRdi, size);
    case SizeArgument::kSecond:
      return passes(kRsi, size);
    case SizeArgument::kThird:
      return passes(kRdx, size);
    case SizeArgument::kFirstTimesSecond:
      return passes_product(kRdi, kRsi);
    case SizeArgument::kSecondTimesThird:
      return passes_product(kRsi, kRdx);
  }
  return false;
}

bool passes_constant_size_in(CodeReader& reader, uintptr_t return_address, size_t size,
                             ArgumentSet arguments) {
  RegisterSet registers = 0;
  for (size_t index = 0; index < kArgumentRegisters.size(); ++index)
    if ((arguments >> index & 1) != 0) registers |= kArgumentRegisters[index];
  // Small constants are far more often flags and counts than sizes.
  const auto is_size = [size](size_t value) {
    return value >= 8 && value <= size && size - value <= std::min(kLargestHeader, value);
  };
  return find_constant(reader, return_address, registers, is_size) != 0;
}

}  // namespace cling::site
