// Looks for the instructions that load a constant shortly before a call.

#include "site/constant_size.h"

#include <algorithm>

#include "site/aarch64/callee.h"
#include "site/aarch64/look_back.h"

namespace cling::site {
namespace {

// In instructions.
constexpr size_t kReach = 12;
constexpr size_t kFurthestBranch = 32;

// The code before a call, after the last place where a branch nearby lands, as it does in
// `n < 64 ? 64 : n`.
Extent only_way_to(CodeReader& reader, uintptr_t call) {
  Extent way = window_before(call, kReach);
  const Extent nearby =
      window_before(call + kFurthestBranch * Instruction::kSize, 2 * kFurthestBranch);
  for (uintptr_t address = nearby.begin; address < nearby.end; address += Instruction::kSize) {
    const Effects effects = decode(Instruction::at(reader, address));
    for (const Effect& effect : effects.all()) {
      const uintptr_t destination = address + Instruction::kSize + effect.amount;
      if (effect.way == Effect::Way::kDirect && destination <= call)
        way.begin = std::max(way.begin, destination);
    }
  }
  return way;
}

}  // namespace

size_t find_constant(CodeReader& reader, uintptr_t return_address, RegisterSet arguments,
                     Callback<bool(size_t)> accept) {
  const uintptr_t call = return_address - Instruction::kSize;
  const Extent outlined = outlined_part_of_call(reader, return_address);
  for (; arguments != 0; arguments &= arguments - 1) {
    const RegisterSet one = arguments & -arguments;
    const bool is_set_there = find_writer(reader, outlined, one) != 0;
    const size_t value =
        constant_after(reader, is_set_there ? outlined : window_before(call, kReach), one)
            .value_or(0);
    if (value == 0 || !accept(value)) continue;
    // Looking for branches takes the longest, so it comes last.
    if (is_set_there || constant_after(reader, only_way_to(reader, call), one)) return value;
  }
  return 0;
}

}  // namespace cling::site
