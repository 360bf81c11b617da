// Looks for `mov $size, %register` shortly before a call.

#include "site/constant_size.h"

#include <cstring>

#include "site/x86_64/instructions.h"

namespace cling::site {
namespace {

constexpr size_t kWindow = 32;
constexpr size_t kLongestCall = 7;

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

}  // namespace

size_t find_constant(CodeReader& reader, uintptr_t return_address, RegisterSet arguments,
                     Callback<bool(size_t)> accept) {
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

}  // namespace cling::site
