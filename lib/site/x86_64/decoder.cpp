#include "site/x86_64/decoder.h"

#include <algorithm>

#include "os/pages.h"

namespace cling::site {
namespace {

// Protection never changes within 4 KiB.
constexpr size_t kSmallestPage = 4 * kKiB;

}  // namespace

RegisterSet register_of(ZydisRegister name) {
  const auto numbered = [](int number) { return static_cast<RegisterSet>(1U << number); };
  // Zydis lists the 16-, 32- and 64-bit names in three runs of sixteen.
  if (name >= ZYDIS_REGISTER_AX && name <= ZYDIS_REGISTER_R15)
    return numbered((name - ZYDIS_REGISTER_AX) % 16);
  // The byte names run al to bl, ah to bh, then spl to r15b.
  if (name >= ZYDIS_REGISTER_AH && name <= ZYDIS_REGISTER_R15B)
    return numbered(name - ZYDIS_REGISTER_AH);
  if (name >= ZYDIS_REGISTER_AL && name <= ZYDIS_REGISTER_BL)
    return numbered(name - ZYDIS_REGISTER_AL);
  return 0;
}

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): operands() fills operands_.
Decoder::Decoder() {
  ZydisDecoderInit(&decoder_, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
}

bool Decoder::is_readable(uintptr_t address) {
  const uintptr_t page = align_down(address, kSmallestPage);
  if (page == 0) return false;
  if (std::ranges::find(readable_pages_, page) != readable_pages_.end()) return true;
  if (!os::is_readable(address)) return false;
  readable_pages_[probes_++ % readable_pages_.size()] = page;
  return true;
}

std::span<const uint8_t> Decoder::bytes_before(uintptr_t address, size_t limit) {
  if (!is_readable(address - 1)) return {};
  uintptr_t begin = address - limit;
  if (!is_readable(begin)) begin = align_up(begin, kSmallestPage);
  return {pointer_to<const uint8_t>(begin), address - begin};
}

std::span<const uint8_t> Decoder::probe_bytes_from(uintptr_t address, size_t limit) {
  if (!is_readable(address)) return {};
  last_page_ = Extent::at(align_down(address, kSmallestPage), kSmallestPage);
  uintptr_t end = address + limit;
  if (!is_readable(end - 1)) end = align_down(end, kSmallestPage);
  return {pointer_to<const uint8_t>(address), end - address};
}

bool Decoder::decode(uintptr_t address) {
  const std::span<const uint8_t> bytes = bytes_from(address, ZYDIS_MAX_INSTRUCTION_LENGTH);
  has_operands_ = false;
  if (bytes.empty() || !ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(
                           &decoder_, &context_, bytes.data(), bytes.size(), &instruction_)))
    return false;
  next_address_ = address + instruction_.length;
  return true;
}

std::span<const ZydisDecodedOperand> Decoder::operands() {
  if (!has_operands_ && instruction_.operand_count != 0) {
    has_operands_ = ZYAN_SUCCESS(ZydisDecoderDecodeOperands(
        &decoder_, &context_, &instruction_, operands_.data(), instruction_.operand_count));
  }
  return {operands_.data(), has_operands_ ? instruction_.operand_count : size_t{0}};
}

RegisterSet Decoder::written_registers() {
  RegisterSet written = 0;
  for (const ZydisDecodedOperand& operand : operands()) {
    if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER &&
        (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0)
      written |= register_of(operand.reg.value);
  }
  return written;
}

bool follows_call(uintptr_t address) {
  constexpr size_t kLongestCall = 7;
  const std::span<const uint8_t> bytes = Decoder().bytes_before(address, kLongestCall);
  if (bytes.empty()) return true;
  for (size_t length = 2; length <= bytes.size(); ++length) {
    const std::span<const uint8_t> call = bytes.last(length);
    const bool is_direct = length == 5 && call[0] == 0xe8;
    const bool is_indirect = call[0] == 0xff && (call[1] & 0x38) == 0x10;
    if (is_direct || is_indirect) return true;
  }
  return false;
}

}  // namespace cling::site
