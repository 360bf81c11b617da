// What compiled code and the runtime agree on. A change here that old objects would not survive
// needs new symbols, with a new version in their names, so that a mismatch is a link error. The
// marks after calls and the barriers of reference counting are part of it too: see
// site/call_mark_format.h and modes/refcount/barrier.h.
#pragma once

#include <cstdint>

namespace cling::abi {

enum class PoolKind : uint64_t {
  kExact,    // The hash alone names the pool.
  kUnwound,  // The hash refines the site that unwinding finds.
  kWrapper,  // The same, but the calling frame is never the site, even if its size is constant.
};

// One per type or allocation site in each module. Every allocation entry point takes the arguments
// of the function that it replaces, then a PoolId, then the address of that function.
struct PoolId {
  uint64_t cache;  // The runtime's; starts as zero.
  uint64_t hash;
  const char* name;
  PoolKind kind;
};

}  // namespace cling::abi
