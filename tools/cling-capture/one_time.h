// Objects at one-time addresses. The target has put off learning their sites, so this does it.
#pragma once

#include <map>

#include "ledger.h"
#include "pools.h"

namespace cling::capture {

// The sites that have no pool in the target yet are numbered from here.
inline constexpr uint32_t kFirstUnlearnedId = 2'000'000;
static_assert(kFirstUnlearnedId > site::kSiteCapacity);

// Comes after walk_heap(), and gives those sites by their numbers.
std::map<uint32_t, PoolIdentity> count_one_time(Memory& memory, const Runtime& runtime,
                                                std::span<const Module> modules, const Pools& pools,
                                                Ledger& ledger);

}  // namespace cling::capture
