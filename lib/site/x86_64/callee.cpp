#include "site/callee.h"

#include <cstring>

#include "site/code.h"
#include "site/x86_64/instructions.h"

namespace cling::site {

using Kind = Effect::Kind;
using Way = Effect::Way;

Target target_of_transfer(CodeReader& code, const Effect& transfer, uintptr_t end) {
  const Target target{transfer.way, end + transfer.amount};
  if (target.way != Way::kDirect) return target;
  uintptr_t address = target.address;
  std::optional<Effect> stub = effect_at(code, address);
  // It may start with endbr64, which has no effect.
  if (stub == Effect{.length = 4}) stub = effect_at(code, address += stub->length);
  if (!stub || stub->kind != Kind::kJump || stub->way != Way::kThroughPointer) return target;
  return {stub->way, address + stub->length + stub->amount};
}

bool follows_call(CodeReader& code, uintptr_t address) {
  constexpr size_t kLongestCall = 7;
  const std::span<const uint8_t> bytes = code.bytes_before(address, kLongestCall);
  if (bytes.empty()) return true;
  for (size_t length = 2; length <= bytes.size(); ++length) {
    const std::span<const uint8_t> call = bytes.last(length);
    const bool is_direct = length == 5 && call[0] == 0xe8;
    const bool is_indirect = call[0] == 0xff && (call[1] & 0x38) == 0x10;
    if (is_direct || is_indirect) return true;
  }
  return false;
}

uintptr_t find_callee(CodeReader& code, uintptr_t return_address) {
  constexpr size_t kDirectLength = 5;
  const std::span<const uint8_t> bytes = code.bytes_before(return_address, kDirectLength + 1);
  if (bytes.size() <= kDirectLength) return 0;
  Effect call{Kind::kCall};
  if (bytes[1] == 0xe8) call.way = Way::kDirect;
  if (bytes[0] == 0xff && bytes[1] == 0x15) call.way = Way::kThroughPointer;
  std::memcpy(&call.amount, &bytes[2], sizeof call.amount);
  return destination_of_transfer(code, call, return_address).value_or(0);
}

}  // namespace cling::site
