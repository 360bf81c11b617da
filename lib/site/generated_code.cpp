#include "site/generated_code.h"

#include <array>
#include <atomic>

#include "site/facts.h"
#include "site/stack_bounds.h"
#include "support/hash.h"
#include "support/lazy.h"
#include "support/relaxed.h"

namespace cling::site {
namespace {

static_assert(kSharedPoolsPerChain <= kSharedDirectPools);

// The addresses with pools of their own. Routes cannot tell: a reader may miss one, and one that
// passes through a module goes with it. Written under the site lock, and never once it is full.
using Owners = std::array<std::atomic<uintptr_t>, 2 * kGeneratedWithOwnPools>;
constinit Lazy<Owners> all_owners;
constinit std::atomic<size_t> owner_count = 0;

// Where calls were found. Any thread writes it, and a lost update costs one system call.
constexpr size_t kRegionSize = 64 * kKiB;
constinit Lazy<std::array<Relaxed<uintptr_t>, 512>> code_regions;

// Generated calls often lie at even distances, which one step would leave in a pattern.
size_t hash_of(uintptr_t address) { return hash_step(hash_step(0, address), 0); }

// The place that holds `address`, or else the gap where it belongs.
std::atomic<uintptr_t>& place_of(Owners& owners, uintptr_t address) {
  for (size_t index = hash_of(address);; ++index) {
    std::atomic<uintptr_t>& place = owners[index % owners.size()];
    if (place == address || place == 0) return place;
  }
}

}  // namespace

bool is_generated_call(CodeReader& code, uintptr_t address) {
  const uintptr_t last_byte = address | (kRegionSize - 1);
  auto* regions = code_regions.make();
  if (regions == nullptr) return can_be_return_address(code, address);
  Relaxed<uintptr_t>& region = (*regions)[address / kRegionSize % regions->size()];
  if (region == last_byte) return true;
  if (!can_be_return_address(code, address)) return false;
  region = last_byte;
  return true;
}

uintptr_t address_or_stand_in(uintptr_t address, bool is_direct) {
  Owners* owners = all_owners.make();
  if (owners != nullptr && owner_count < kGeneratedWithOwnPools) {
    const os::Hold hold(site_lock);
    if (owner_count < kGeneratedWithOwnPools && place_of(*owners, address).exchange(address) == 0)
      ++owner_count;
  }
  if (owners != nullptr && place_of(*owners, address) == address) return address;
  return 1 + (hash_of(address) >> 32) % (is_direct ? kSharedDirectPools : kSharedPoolsPerChain);
}

}  // namespace cling::site
