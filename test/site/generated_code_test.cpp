// What calls from outside every module cost, and whom they share with.

#include "site/generated_code.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <set>
#include <thread>
#include <vector>

#include "allocate.h"
#include "samples.h"
#include "site/stack.h"
#include "support/meta_heap.h"

namespace cling::site {
namespace {

using Kind = SiteIdentity::Kind;
using Allocator = void* (*)(size_t);
using Pools = std::vector<void*>;

constexpr size_t kCallers = 50'000;
constexpr size_t kSize = 40;

// Its size comes from memory that the compiler cannot see through.
volatile size_t unknown_size = kSize;

[[gnu::noinline]] void* allocate(size_t size) {
  return pointer_to(resolve(CLING_CALLER(), size, SizeArgument::kFirst).id());
}

template <size_t kHeader>
[[gnu::noinline]] void* wrapper(size_t size) {
  return allocate(size + kHeader);
}

// Calls `allocator` from the generated function with this number.
void* call_from(size_t caller, Allocator allocator, size_t size = unknown_size) {
  static const auto* code = [] {
    constexpr size_t kBytes = kCallers * sizeof kGeneratedWrapper;
    void* pages = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    auto* functions = static_cast<std::decay_t<decltype(kGeneratedWrapper)>*>(pages);
    std::fill_n(functions, kCallers, kGeneratedWrapper);
    __builtin___clear_cache(static_cast<char*>(pages), static_cast<char*>(pages) + kBytes);
    EXPECT_EQ(mprotect(pages, kBytes, PROT_READ | PROT_EXEC), 0);
    return functions;
  }();
  return reinterpret_cast<void* (*)(size_t, Allocator)>(address_of(code + caller))(size, allocator);
}

Pools pools_of(Allocator allocator, size_t first = 0, size_t end = kCallers) {
  Pools pools;
  for (size_t caller = first; caller < end; ++caller) pools.push_back(call_from(caller, allocator));
  return pools;
}

std::set<void*> distinct(const Pools& pools) { return {pools.begin(), pools.end()}; }

// The pools of the callers that come after the limit.
std::set<void*> late_pools_of(Allocator allocator) {
  pools_of(allocate, 0, kGeneratedWithOwnPools);
  return distinct(pools_of(allocator, kGeneratedWithOwnPools));
}

TEST(GeneratedCode, FirstAddressesHavePoolsOfTheirOwn) {
  const Pools pools = pools_of(allocate, 0, kGeneratedWithOwnPools);
  EXPECT_EQ(distinct(pools).size(), pools.size());
  for (void* pool : pools) ASSERT_EQ(identity_of(pool).kind, Kind::kUnresolved);
}

TEST(GeneratedCode, LaterAddressesShareMarkedAndCountedPools) {
  const std::set<void*> pools = late_pools_of(allocate);
  EXPECT_EQ(pools.size(), kSharedDirectPools);
  EXPECT_GE(sites->overflow_count(), kSharedDirectPools);
  for (void* pool : pools) {
    EXPECT_EQ(identity_of(pool).kind, Kind::kOverflow);
    EXPECT_EQ(identity_of(pool).name, "generated code");
  }
}

TEST(GeneratedCode, LaterAddressesTakeNoMemory) {
  const auto capture = [](size_t) -> void* {
    std::array<uintptr_t, 4> stack{};
    return pointer_to(capture_stack(CLING_CALLER(), stack).size());
  };
  const auto call = [&](size_t first, size_t end) {
    for (const Allocator allocator : {&allocate, &wrapper<0>, +capture})
      pools_of(allocator, first, end);
    return std::pair(sites->count(), meta_heap::used_bytes());
  };
  const auto early = call(0, 2 * kGeneratedWithOwnPools);
  EXPECT_EQ(call(2 * kGeneratedWithOwnPools, kCallers), early);
}

TEST(GeneratedCode, AddressKeepsItsPoolWhateverTheSize) {
  for (const Allocator allocator : {&allocate, &wrapper<0>}) {
    const Pools pools = pools_of(allocator);
    for (size_t caller = kCallers; caller-- > 0;)
      ASSERT_EQ(call_from(caller, allocator, caller), pools[caller]);
  }
}

TEST(GeneratedCode, WrappersStayApartFromEachOtherAndFromCompiledCallers) {
  std::set<void*> all = late_pools_of(allocate);
  for (const Allocator allocator : {&wrapper<0>, &wrapper<8>}) {
    const std::set<void*> pools = late_pools_of(allocator);
    EXPECT_EQ(pools.size(), kSharedPoolsPerChain);
    EXPECT_EQ(identity_of(*pools.begin()).chain.size(), 1U);
    all.insert(pools.begin(), pools.end());
    void* compiled = allocator(unknown_size);
    EXPECT_NE(identity_of(compiled).kind, Kind::kOverflow);
    all.insert(compiled);
  }
  EXPECT_EQ(all.size(), kSharedDirectPools + 2 * (kSharedPoolsPerChain + 1));
}

TEST(GeneratedCode, ThreadsThatRacePastTheLimitAgree) {
  prepare_for_threads();
  std::array<Pools, 8> results;
  {
    std::vector<std::jthread> threads;
    for (Pools& result : results) threads.emplace_back([&result] { result = pools_of(allocate); });
  }
  for (const Pools& result : results) EXPECT_TRUE(result == results[0]);
  EXPECT_EQ(distinct(results[0]).size(), kGeneratedWithOwnPools + kSharedDirectPools);
}

TEST(GeneratedCode, KeysThatTheProgramPassesNeverShare) {
  late_pools_of(allocate);
  std::set<uint32_t> pools;
  for (uintptr_t key = 0; key < 1000; ++key) pools.insert(resolve_address(key, kSize).id());
  EXPECT_EQ(pools.size(), 1000U);
}

}  // namespace
}  // namespace cling::site
