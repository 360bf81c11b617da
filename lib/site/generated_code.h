// Return addresses outside every module. A JIT compiler makes new ones for as long as it runs, so
// only the first few get pools of their own. The rest cost no route and no record.
#pragma once

#include <cstddef>
#include <cstdint>

#include "site/code_reader.h"

namespace cling::site {

inline constexpr size_t kGeneratedWithOwnPools = 2048;
// For the later addresses that call the allocator itself.
inline constexpr size_t kSharedDirectPools = 64;
// For those that call one chain of wrappers. Its code already says much about the type.
inline constexpr size_t kSharedPoolsPerChain = 8;

// A stand-in takes the place of all the addresses that share one pool. No code lies this low.
constexpr bool is_stand_in(uintptr_t address) {
  return address >= 1 && address <= kSharedDirectPools;
}

// For a word outside every module that a step has read, and that a wrong rule may have led to.
bool is_generated_call(CodeReader& code, uintptr_t address);

// `address` if it has pools of its own, or else its stand-in. The answer never changes. It may take
// the site lock.
uintptr_t address_or_stand_in(uintptr_t address, bool is_direct);

}  // namespace cling::site
