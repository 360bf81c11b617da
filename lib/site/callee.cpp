#include "site/callee.h"

#include <cstring>

#include "os/processor.h"

namespace cling::site {
namespace {

bool has_slot(CodeReader& code, Target target) {
  return target.way == Effect::Way::kThroughPointer &&
         code.bytes_from(target.address, sizeof(uintptr_t)).size() == sizeof(uintptr_t);
}

}  // namespace

std::optional<uintptr_t> slot_of_transfer(CodeReader& code, const Effect& transfer, uintptr_t end) {
  const Target target = target_of_transfer(code, transfer, end);
  return has_slot(code, target) ? std::optional(target.address) : std::nullopt;
}

std::optional<uintptr_t> destination_of_transfer(CodeReader& code, const Effect& transfer,
                                                 uintptr_t end) {
  const Target target = target_of_transfer(code, transfer, end);
  if (target.way == Effect::Way::kDirect) return target.address;
  if (!has_slot(code, target)) return std::nullopt;
  uintptr_t destination = 0;
  std::memcpy(&destination, pointer_to(target.address), sizeof destination);
  return os::address_in(destination);
}

}  // namespace cling::site
