// The processor gives no address for a pointer that is not canonical. Any register may hold the
// pattern by chance, so only those count that the instruction takes an address from.

#include "guard/uninitialised.h"

#include <ucontext.h>

#include <array>

#include "guard/patterns.h"
#include "os/context.h"
#include "os/pages.h"
#include "site/x86_64/decoder.h"

namespace cling::guard {
namespace {

// Zero for anything but a whole general register.
uintptr_t value_of(ZydisRegister name, const ucontext_t& context) {
  static constexpr std::array<uint8_t, 16> kPlaces{
      REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
      REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
  if (name < ZYDIS_REGISTER_RAX || name > ZYDIS_REGISTER_R15) return 0;
  return static_cast<uintptr_t>(context.uc_mcontext.gregs[kPlaces[name - ZYDIS_REGISTER_RAX]]);
}

uintptr_t target_of(const ZydisDecodedOperand& operand, const ucontext_t& context) {
  if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) return value_of(operand.reg.value, context);
  if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY) return 0;
  const uintptr_t place = value_of(operand.mem.base, context) +
                          value_of(operand.mem.index, context) * operand.mem.scale +
                          static_cast<uintptr_t>(operand.mem.disp.value);
  const bool can_load = place % sizeof(uintptr_t) == 0 && os::is_readable(place);
  return can_load ? *pointer_to<const uintptr_t>(place) : 0;
}

}  // namespace

std::optional<uintptr_t> uninitialised_pointer_of(const siginfo_t& info, const void* context) {
  if (info.si_code != SI_KERNEL) return std::nullopt;
  const auto& registers = *static_cast<const ucontext_t*>(context);
  site::CodeReader code;
  site::Decoder decoder(code);
  if (!decoder.decode(os::instruction_of(registers))) return std::nullopt;
  const ZydisMnemonic mnemonic = decoder.instruction().mnemonic;
  const bool is_jump = mnemonic == ZYDIS_MNEMONIC_CALL || mnemonic == ZYDIS_MNEMONIC_JMP;
  for (const ZydisDecodedOperand& operand : decoder.operands()) {
    const bool is_memory = operand.type == ZYDIS_OPERAND_TYPE_MEMORY;
    for (const uintptr_t word : {is_memory ? value_of(operand.mem.base, registers) : 0,
                                 is_memory ? value_of(operand.mem.index, registers) : 0,
                                 is_jump ? target_of(operand, registers) : 0})
      if (is_uninitialised(word)) return word;
  }
  return std::nullopt;
}

}  // namespace cling::guard
