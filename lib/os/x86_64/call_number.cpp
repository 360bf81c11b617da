#include "os/x86_64/call_number.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "os/context.h"
#include "os/pages.h"
#include "os/processor.h"

namespace cling::os {
namespace {

constexpr size_t kLongestApproach = 40;
// How far around the call to look for jumps to it.
constexpr size_t kNeighbourhood = 512;

// In the order of their encodings.
constexpr std::array<uint8_t, 16> kRegisters{REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                             REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                             REG_R12, REG_R13, REG_R14, REG_R15};
constexpr unsigned kRax = 0;
constexpr unsigned kMemory = 16;
constexpr unsigned kOverwrittenByCall = 1U << kRax | 1U << 1 | 1U << 11;

template <class T>
T load(uintptr_t address) {
  T value;
  std::memcpy(&value, pointer_to(address), sizeof(T));
  return value;
}

bool is_rex_prefix(uint8_t byte) { return (byte & 0xf0) == 0x40; }

// One of the instructions with which compilers set up a call.
struct Move {
  uintptr_t end;
  unsigned target;
  std::optional<unsigned> source{};
  std::optional<int32_t> constant{};
};

// It reads up to 12 bytes.
std::optional<Move> decode(uintptr_t at) {
  const unsigned rex = is_rex_prefix(load<uint8_t>(at)) ? load<uint8_t>(at++) : 0;
  const unsigned opcode = load<uint8_t>(at++);
  const unsigned high_of_operand = (rex & 1) << 3;
  if ((opcode & 0xf8) == 0xb8 && (rex & 8) == 0)
    return Move{
        .end = at + 4, .target = (opcode & 7) | high_of_operand, .constant = load<int32_t>(at)};

  const unsigned modrm = load<uint8_t>(at++);
  const unsigned mode = modrm >> 6;
  const unsigned named = (modrm >> 3 & 7) | (rex & 4) << 1;
  const unsigned operand = mode == 3 ? (modrm & 7) | high_of_operand : kMemory;
  if (mode != 3) {
    const unsigned base = (modrm & 7) == 4 ? load<uint8_t>(at++) & 7 : modrm & 7;
    if (mode == 1) at += 1;
    if (mode == 2 || (mode == 0 && base == 5)) at += 4;
  }
  switch (opcode) {
    case 0x89:  // mov
      return Move{.end = at, .target = operand, .source = named};
    case 0x8b:  // mov
    case 0x63:  // movslq
      return Move{.end = at, .target = named, .source = operand};
    case 0x8d:  // lea
      return Move{.end = at, .target = named};
    case 0xc7:  // mov
      return Move{.end = at + 4, .target = operand, .constant = load<int32_t>(at)};
    case 0x31:  // xor
      if (operand == named) return Move{.end = at, .target = named, .constant = 0};
      return std::nullopt;
    default:
      return std::nullopt;
  }
}

bool has_small_constant_for_eax(Extent code) {
  for (uintptr_t at = code.begin; at + 2 <= code.end; ++at)
    if (load<uint16_t>(at) == 0xc031 || (load<uint8_t>(at) == 0xb8 && load<uint32_t>(at + 1) < 512))
      return true;
  return false;
}

// A compiler may join the paths of two calls with different numbers. Any two bytes may look like a
// short jump, so one counts only if a number is loaded soon before it.
bool has_jump_to(uintptr_t target, Extent code) {
  constexpr size_t kSoon = 16;
  for (uintptr_t at = code.begin; at + 6 <= code.end; ++at) {
    const uint8_t opcode = load<uint8_t>(at);
    if (opcode == 0xe9 || (opcode & 0xf0) == 0x80) {
      if (at + 5 + static_cast<uintptr_t>(load<int32_t>(at + 1)) == target) return true;
    } else if (opcode == 0xeb || (opcode & 0xf0) == 0x70) {
      if (at + 2 + static_cast<uintptr_t>(load<int8_t>(at + 1)) == target &&
          has_small_constant_for_eax(Extent{at - kSoon, at}.within(code)))
        return true;
    }
  }
  return false;
}

// If `first` sets rax, and only moves lie between it and the call.
std::optional<long> follow(const Move& first, uintptr_t call, Extent code,
                           const ucontext_t& context) {
  unsigned written = 0;
  uintptr_t at = first.end;
  while (at < call) {
    const std::optional<Move> move = decode(at);
    if (!move || move->target == kRax || has_jump_to(at, code)) return std::nullopt;
    written |= 1U << move->target;
    at = move->end;
  }
  if (at != call || has_jump_to(call, code)) return std::nullopt;
  if (first.constant) return *first.constant;
  const unsigned source = first.source.value_or(kMemory);
  if (source == kMemory || ((written | kOverwrittenByCall) >> source & 1) != 0) return std::nullopt;
  return static_cast<int>(context.uc_mcontext.gregs[kRegisters[source]]);
}

Extent readable_code_around(uintptr_t address) {
  Extent code{address - kNeighbourhood, address + kNeighbourhood};
  const Extent page = Extent::at(align_down(address, kSmallestPageSize), kSmallestPageSize);
  if (!is_readable(address)) return {};
  if (code.begin < page.begin && !is_readable(code.begin)) code.begin = page.begin;
  if (code.end > page.end && !is_readable(code.end - 1)) code.end = page.end;
  return code;
}

}  // namespace

std::optional<long> number_of_last_call(const ucontext_t& context) {
  constexpr uint16_t kSyscall = 0x050f;
  constexpr size_t kLongestMove = 12;
  const uintptr_t call = instruction_of(context) - sizeof(kSyscall);
  const Extent code = readable_code_around(call);
  if (!code.contains(call + kLongestMove) || load<uint16_t>(call) != kSyscall) return std::nullopt;
  for (uintptr_t at = call - 2; at > std::max(code.begin, call - kLongestApproach); --at) {
    // That may be this instruction's prefix, which is the next thing to try.
    if (is_rex_prefix(load<uint8_t>(at - 1)) && !is_rex_prefix(load<uint8_t>(at))) continue;
    const std::optional<Move> move = decode(at);
    if (!move || move->target != kRax) continue;
    if (const std::optional<long> number = follow(*move, call, code, context)) return number;
  }
  return std::nullopt;
}

}  // namespace cling::os
