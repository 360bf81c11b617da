// What lies at the other end of a call.

#include "site/aarch64/callee.h"

#include <algorithm>

#include "site/aarch64/decoder.h"
#include "site/callee.h"
#include "site/code.h"
#include "site/effect_reader.h"

namespace cling::site {
namespace {

using Kind = Effect::Kind;
using Way = Effect::Way;

constexpr size_t kSize = Instruction::kSize;
constexpr size_t kLongestStub = 6;
constexpr size_t kLongestOutlined = 64;
constexpr size_t kLongestLeaf = 96;
// A linker may use these between a call and its callee.
constexpr RegisterSet kLinkersRegisters = x(16) | x(17);

// The straight code at the start of a function.
struct Opening {
  RegisterSet written = 0;
  // The instruction after it, and its kind. A trap if the code is longer than was asked for, or
  // makes a frame in order to call.
  uintptr_t last = 0;
  Kind ending = Kind::kTrap;

  // A stub of the procedure linkage table, with or without `bti` and `autia1716`, or a veneer.
  bool is_stub() const {
    return ending == Kind::kJump && written != 0 && (written & ~kLinkersRegisters) == 0;
  }
  // A function that has made a frame, and then jumps, stays within itself.
  bool is_outlined_jump() const {
    return ending == Kind::kJump && !is_stub() && (written & kStackPointer) == 0;
  }
};

bool saves_return_address(const Effects& effects) {
  return std::ranges::any_of(effects.all(), [](const Effect& effect) {
    return effect.target.base != 0 && effect.source.registers == kLinkRegister;
  });
}

Opening opening_of(CodeReader& code, uintptr_t function, size_t longest) {
  Opening opening{.last = function};
  for (; opening.last < function + longest * kSize; opening.last += kSize) {
    const Effects effects = decode(Instruction::at(code, opening.last));
    if (saves_return_address(effects)) {
      opening.written |= kStackPointer;
      break;
    }
    if (!effects.is_straight()) {
      if (!effects.all().empty()) opening.ending = effects.all().back().kind;
      break;
    }
    opening.written |= effects.written();
  }
  return opening;
}

Target target_of(CodeReader& code, uintptr_t transfer) {
  const Effect effect = effect_at(code, transfer).value_or(Effect{});
  return {effect.way, transfer + kSize + effect.amount};
}

}  // namespace

bool is_outlined(CodeReader& code, uintptr_t function) {
  const Opening opening = opening_of(code, function, kLongestOutlined);
  return opening.ending == Kind::kReturn || opening.is_outlined_jump();
}

// It saves only x30. Clang leaves a call in its midst only if it knows the callee to have no frame.
bool has_outlined_frame(CodeReader& code, uintptr_t function) {
  if (Instruction::at(code, function).is(0xfffff01f, 0xd503201f)) function += kSize;  // paciasp
  if (!Instruction::at(code, function).is(UINT32_MAX, 0xf81f0ffe))  // str x30, [sp, #-16]!
    return false;
  Opening part{.last = function};
  while (part.last < function + kLongestOutlined * kSize) {
    const bool has_called = part.ending == Kind::kCall;
    part = opening_of(code, part.last + kSize, kLongestOutlined);
    if (part.ending != Kind::kCall)
      return has_called && (part.ending == Kind::kReturn || part.ending == Kind::kJump);
    const Target callee = target_of(code, part.last);
    if (callee.way != Way::kDirect) return false;
    const Opening opening = opening_of(code, callee.address, kLongestOutlined);
    if (opening.is_stub() || (opening.written & kStackPointer) != 0) return false;
  }
  return false;
}

Extent outlined_part_of_call(CodeReader& code, uintptr_t return_address) {
  const Target target = target_of(code, return_address - kSize);
  if (target.way != Way::kDirect) return {};
  const Opening opening = opening_of(code, target.address, kLongestOutlined);
  return opening.is_outlined_jump() ? Extent{target.address, opening.last} : Extent{};
}

// Reads a short function that calls no other, up to a way out that no branch leads past.
RegisterSet kept_across(CodeReader& code, const Effect& call, uintptr_t end) {
  if (call.way != Way::kDirect) return kCalleeSaved;
  const Extent reach = Extent::at(end + call.amount, kLongestLeaf * kSize);
  RegisterSet written = kLinkersRegisters | kLinkRegister;
  uintptr_t furthest = reach.begin;
  for (uintptr_t address = reach.begin; address < reach.end; address += kSize) {
    const Effects effects = decode(Instruction::at(code, address));
    if (effects.all().empty() || saves_return_address(effects)) break;
    written |= effects.written();
    if (effects.is_straight()) continue;
    const Effect& transfer = effects.all().back();
    if (transfer.kind != Kind::kReturn && transfer.kind != Kind::kTrap) {
      const uintptr_t destination = address + kSize + transfer.amount;
      if (transfer.kind == Kind::kCall || transfer.way != Way::kDirect ||
          !reach.contains(destination))
        break;
      furthest = std::max(furthest, destination);
    }
    if (transfer.ends_block() && address >= furthest) return kCalleeSaved | ~written;
  }
  return kCalleeSaved;
}

Target target_of_transfer(CodeReader& code, const Effect& transfer, uintptr_t end) {
  Target target{transfer.way, end + transfer.amount};
  // A veneer may lead to a stub of the procedure linkage table.
  for (int stubs = 0; stubs < 2 && target.way == Way::kDirect; ++stubs) {
    const Opening opening = opening_of(code, target.address, kLongestStub);
    if (!opening.is_stub()) break;
    target = target_of(code, opening.last);
  }
  return target;
}

bool follows_call(CodeReader& code, uintptr_t address) {
  if (address % kSize != 0) return false;
  if (code.bytes_before(address, kSize).empty()) return true;
  const Effects effects = decode(Instruction::at(code, address - kSize));
  return !effects.all().empty() && effects.all().back().kind == Kind::kCall;
}

uintptr_t find_callee(CodeReader& code, uintptr_t return_address) {
  const Extent outlined = outlined_part_of_call(code, return_address);
  const uintptr_t end = outlined.begin != 0 ? outlined.end + kSize : return_address;
  const std::optional<Effect> transfer = effect_at(code, end - kSize);
  return transfer ? destination_of_transfer(code, *transfer, end).value_or(0) : 0;
}

}  // namespace cling::site
