// From a call to a site, with the routes that cache the answer.

#include <array>
#include <random>
#include <set>
#include <thread>

#include "allocate.h"
#include "samples.h"

extern "C" void* seemingly_constant(size_t size, void* (*allocate)(size_t));
extern "C" void* opaque_wrapper(size_t size, void* (*allocate)(size_t));
asm(".pushsection .text; .globl seemingly_constant, opaque_wrapper; .balign 4\n"
    "seemingly_constant: " SEEMINGLY_CONSTANT "opaque_wrapper: " OPAQUE_WRAPPER ".popsection");

namespace cling::site {
namespace {

using Kind = SiteIdentity::Kind;

#if __has_attribute(noipa)
#define OPAQUE [[gnu::noipa]]
#else
#define OPAQUE [[gnu::noinline, gnu::used]]
#endif

OPAQUE void* allocate(size_t size) { return site_of_call(CLING_CALLER(), size); }

template <int kDepth>
OPAQUE void* wrapper(size_t size) {
  if constexpr (kDepth == 1) {
    return allocate(size);
  } else {
    return wrapper<kDepth - 1>(size);
  }
}

// A call of its own for each tag, in a function that chooses the size and keeps the object.
thread_local size_t wanted_size = 0;
template <int kTag>
OPAQUE int keep(void* (*function)(size_t), void*& result) {
  result = function(wanted_size);
  return kTag;
}

template <int kTag>
void* from(void* (*function)(size_t), size_t size = 40) {
  void* result = nullptr;
  wanted_size = size;
  keep<kTag>(function, result);
  return result;
}

TEST(Sites, ConstantSizeEndsTheChainAtOnce) {
  const auto constant = [](size_t) { return allocate(48); };
  void* site = from<1>(constant);
  EXPECT_EQ(from<2>(constant), site);
  EXPECT_EQ(identity_of(site).kind, Kind::kConstant);
  EXPECT_EQ(identity_of(site).chain.size(), 1U);
}

TEST(Sites, WrapperIsSeenThroughFromItsFirstCall) {
  void* site = from<1>(wrapper<1>);
  EXPECT_NE(from<2>(wrapper<1>), site);
  EXPECT_EQ(from<1>(wrapper<1>, 4000), site);
  EXPECT_EQ(identity_of(site).kind, Kind::kChain);
  EXPECT_EQ(identity_of(site).chain.size(), 2U);
}

TEST(Sites, OneCallThroughTwoWrappersIsTwoSites) {
  EXPECT_NE(from<1>(wrapper<2>), from<1>(wrapper<3>));
}

TEST(Sites, ChainEndsUnresolvedAtItsLimit) {
  constexpr auto kDeepest = wrapper<kLongestChain - 1>;
  constexpr auto kTooDeep = wrapper<kLongestChain>;
  EXPECT_NE(from<1>(kDeepest), from<2>(kDeepest));
  EXPECT_EQ(identity_of(from<1>(kDeepest)).kind, Kind::kChain);
  EXPECT_EQ(from<1>(kTooDeep), from<2>(kTooDeep));
  EXPECT_EQ(identity_of(from<1>(kTooDeep)).kind, Kind::kUnresolved);
}

// Each digit of the path picks one of sixteen calls. With several copies, they call each other.
uint64_t path = 0;
std::atomic<int> last_call = 0;
template <int kCopies, int kCopy = 0>
OPAQUE void* descend(size_t size) {
  if (path == 0) return allocate(size);
  const auto digit = static_cast<int>(std::exchange(path, path / 16) % 16);
  void* result = nullptr;
  [&]<int... kDigit>(std::integer_sequence<int, kDigit...>) __attribute__((always_inline)) {
    (void)((digit == kDigit &&
            (result = descend<kCopies, kDigit % kCopies>(size), last_call = kDigit, true)) ||
           ...);
  }(std::make_integer_sequence<int, 16>());
  return result;
}

size_t pools_of_random_descents(void* (*function)(size_t), size_t count) {
  std::mt19937_64 random(1);
  std::set<void*> pools;
  while (count-- > 0) {
    path = random();
    pools.insert(from<1>(function));
  }
  return pools.size();
}

TEST(Sites, RecursionMakesFewPools) {
  EXPECT_LT(pools_of_random_descents(descend<1>, 20'000), 1000U);
}

TEST(Sites, LongChainsLeaveRoomForShortOnes) {
  // In a process of its own, since it uses up the room for long chains.
  const auto exhaust = [] {
    const uint32_t shared = sites->overflow_count();
    pools_of_random_descents(descend<4>, 200'000);
    const bool are_apart = from<8>(wrapper<3>) != from<9>(wrapper<3>);
    _exit(are_apart && sites->overflow_count() == shared ? EXIT_SUCCESS : EXIT_FAILURE);
  };
  EXPECT_EXIT(exhaust(), testing::ExitedWithCode(EXIT_SUCCESS), "");
}

TEST(Sites, FrameWithoutARuleLeavesThePoolUnresolved) {
  const auto opaque = [](size_t size) { return opaque_wrapper(size, allocate); };
  EXPECT_EQ(from<1>(opaque), from<2>(opaque));
  EXPECT_EQ(identity_of(from<1>(opaque)).kind, Kind::kUnresolved);
}

TEST(Sites, SecondSizeRetiresAConstantPool) {
  const auto call = [](size_t size) { return seemingly_constant(size, allocate); };
  void* retired = from<1>(call, 48);
  ASSERT_EQ(identity_of(retired).kind, Kind::kConstant);
  void* second = from<2>(call, 100);
  EXPECT_NE(second, retired);
  EXPECT_EQ(from<2>(call, 48), second);
  EXPECT_EQ((std::set{retired, second, from<1>(call, 48)}).size(), 3U);
}

TEST(Sites, RouteTellsTheFirstSizeFromOthers) {
  static Destination destination;
  const auto look_up = [](size_t size) -> void* {
    resolve(CLING_CALLER(), size, SizeArgument::kFirst);
    destination = follow_routes(CLING_CALLER(), size);
    return nullptr;
  };
  for (const size_t size : {24, 32, 24}) {
    from<3>(look_up, size);
    EXPECT_EQ(destination.is_first_size, size == 24);
  }
}

TEST(Sites, ThreadsThatRaceForANewSiteAgree) {
  prepare_for_threads();
  std::array<std::array<void*, 4>, 8> results{};
  {
    std::vector<std::jthread> threads;
    for (auto& result : results) {
      threads.emplace_back([&result] {
        result = {from<4>(wrapper<4>), from<5>(wrapper<4>), from<6>(wrapper<4>),
                  from<7>(wrapper<4>)};
      });
    }
  }
  for (const auto& result : results) EXPECT_EQ(result, results[0]);
  EXPECT_EQ(std::set(results[0].begin(), results[0].end()).size(), 4U);
}

TEST(Sites, ExplicitAddressesAndNamesAreComparedWhole) {
  EXPECT_EQ(resolve_address(0x1234, 16), resolve_address(0x1234, 32));
  EXPECT_NE(resolve_address(0x1234, 16), resolve_address(0x1235, 16));
  EXPECT_TRUE(resolve_address(0, 16));
  EXPECT_EQ(resolve_name(1, "a"), resolve_name(1, std::string("a")));
  EXPECT_EQ(resolve_name(1, "a"), resolve_name(1, "a", kUnknownSize, 0x1234));
  EXPECT_NE(resolve_name(1, "a"), resolve_name(1, "b"));
  EXPECT_NE(resolve_name(1, "a"), resolve_name(2, "a"));
}

TEST(Sites, EachTagRefinesASiteIntoAnother) {
  const Site site = resolve_address(0x5678, 16);
  const Site refined = refine(site, 1, "one", 16);
  EXPECT_NE(refined, site);
  EXPECT_NE(refine(site, 2, "two", 16), refined);
  EXPECT_EQ(refine(site, 1, "one", 16), refined);
  EXPECT_TRUE(std::ranges::equal(sites[refined].identity.chain, sites[site].identity.chain));
}

}  // namespace
}  // namespace cling::site
