#include "site/site_table.h"

#include <gtest/gtest.h>

#include <deque>
#include <memory>
#include <set>
#include <string>

#include "site/prefixes.h"

namespace cling::site {
namespace {

using Kind = SiteIdentity::Kind;

SiteIdentity chain(std::initializer_list<uint64_t> offsets, uint32_t last_module = 1) {
  static std::deque<std::vector<Location>> chains;
  std::vector<Location>& locations = chains.emplace_back();
  for (const uint64_t offset : offsets) locations.push_back({offset, 1});
  locations.back().module = last_module;
  SiteIdentity identity;
  identity.chain = locations;
  return identity;
}

TEST(SiteTable, EveryPartOfAnIdentityMakesAnotherSite) {
  const auto table = std::make_unique<SiteTable>();
  std::vector<SiteIdentity> identities(6, chain({1, 2}));
  identities[1].kind = Kind::kUnresolved;
  identities[2] = chain({1, 2}, 2);
  identities[3].tag = 1;
  identities[4].name = "name";
  identities[5].refines = Site(1);
  identities.insert(identities.end(), {chain({1}), chain({2, 1}), chain({1, 2, 3})});
  for (int round = 0; round < 2; ++round)
    for (uint32_t index = 0; index < identities.size(); ++index)
      EXPECT_EQ(table->intern(identities[index], 16).id(), index + 1);
}

TEST(SiteTable, SitesWhoseHashesCollideStayApart) {
  const auto table = std::make_unique<SiteTable>();
  for (int round = 0; round < 2; ++round)
    for (uint32_t id = 1; id <= 50'000; ++id) ASSERT_EQ(table->intern(chain({7, id}), 16).id(), id);
}

TEST(SiteTable, KeepsTheFirstSizeAndItsOwnCopyOfTheName) {
  const auto table = std::make_unique<SiteTable>();
  std::string name = "Session";
  SiteIdentity identity;
  identity.name = name;
  const Site site = table->intern(identity, 48);
  EXPECT_EQ(table->intern(identity, 64), site);
  name[0] = 'X';
  EXPECT_EQ((*table)[site].identity.name, "Session");
  EXPECT_EQ((*table)[site].first_size, 48U);
}

TEST(SiteTable, PastTheLimitNewSitesShareByFirstAddressAndNeverJoinAnOldPool) {
  const auto table = std::make_unique<SiteTable>(2);
  const Site first = table->intern(chain({1}), 16);
  const Site second = table->intern(chain({1, 2}), 16);
  const Site shared = table->intern(chain({1, 3}), 16);
  const Site other = table->intern(chain({2, 3}), 16);
  EXPECT_EQ((std::set{first.id(), second.id(), shared.id(), other.id()}).size(), 4U);
  EXPECT_EQ((*table)[second].identity.kind, Kind::kChain);
  EXPECT_EQ((*table)[shared].identity.kind, Kind::kOverflow);
  EXPECT_EQ(table->intern(chain({1, 4}), 32), shared);
  EXPECT_EQ(table->intern(chain({1, 2}), 16), second);
  EXPECT_EQ(table->overflow_count(), 2U);
}

TEST(SiteTable, PastTheOverflowPoolsOnePoolServesCompiledCodeAndOneGenerated) {
  const auto table = std::make_unique<SiteTable>(0);
  constexpr uint32_t kOverflowPools = kSiteCapacity - kPoolLimit;
  for (uint32_t id = 1; id < kOverflowPools - 1; ++id)
    ASSERT_EQ(table->intern(chain({id}), 16).id(), id);
  for (const uint64_t offset : {1U << 20, 1U << 21}) {
    SiteIdentity identity = chain({offset});
    EXPECT_EQ(table->intern(identity, 16).id(), kOverflowPools - 1);
    identity.is_generated = true;
    EXPECT_EQ(table->intern(identity, 16).id(), kOverflowPools);
  }
  EXPECT_EQ(table->count(), kOverflowPools);
}

TEST(Prefixes, KnowEveryAddressOfTheirChain) {
  const auto prefixes = std::make_unique<Prefixes>();
  const Prefix first = prefixes->add(route_key(kEmptyPrefix, 0x1000));
  const uint64_t key = route_key(prefixes->add(route_key(first, 0x2000)), 0x3000);
  for (const uintptr_t address : {0x1000, 0x2000, 0x3000}) {
    EXPECT_TRUE(prefixes->passes_through(key, Extent::at(address, 1)));
    EXPECT_FALSE(prefixes->passes_through(key, Extent::at(address + 1, 0xfff)));
  }
}

TEST(Prefixes, RunOutAndAreReused) {
  const auto prefixes = std::make_unique<Prefixes>();
  Prefix count = 0;
  while (prefixes->add(0x1000) != kEmptyPrefix) ++count;
  EXPECT_EQ(count, kPrefixLimit - 2);
  prefixes->remove(100);
  EXPECT_EQ(prefixes->add(0x2000), 100U);
  EXPECT_EQ(prefixes->add(0x2000), kEmptyPrefix);
}

}  // namespace
}  // namespace cling::site
