#include "site/site_table.h"

#include <algorithm>
#include <bit>

#include "support/hash.h"
#include "support/meta_heap.h"

namespace cling::site {
namespace {

uint64_t hash_of(const SiteIdentity& identity) {
  uint64_t hash = hash_bytes(std::as_bytes(std::span(identity.name)), hash_step(1, identity.tag));
  for (const Location location : identity.defining_chain())
    hash = hash_step(hash, std::bit_cast<uint64_t>(location));
  return hash;
}

}  // namespace

Site& SiteTable::chain_for(const SiteIdentity& identity) const {
  return chains_[hash_of(identity) & (chains_.size() - 1)];
}

// Without memory for more chains, the old ones only grow longer.
void SiteTable::spread_chains() {
  const size_t size = std::max<size_t>(128, 8 * chains_.size());
  Site* heads = meta_heap::create_zeroed_array<Site>(size);
  if (heads == nullptr) return;
  chains_ = {heads, size};
  for (uint32_t id = 1; id <= count_; ++id)
    records_[id].collision = std::exchange(chain_for(records_[id].identity), Site(id));
}

Site SiteTable::find_or_add(const SiteIdentity& identity, size_t first_size, uint32_t limit) {
  if (count_ >= chains_.size()) spread_chains();
  if (chains_.empty()) return {};
  Site& chain = chain_for(identity);
  for (Site site = chain; site; site = (*this)[site].collision)
    if ((*this)[site].identity == identity) return site;
  if (count_ + spare_ >= limit) return {};

  const Site site(count_ + 1);
  SiteRecord* record = records_.make(site.id());
  // The name may lie in a module that will be unloaded.
  const char* name = identity.name.empty() ? "" : meta_heap::copy_string(identity.name);
  auto* locations = meta_heap::create_zeroed_array<Location>(identity.chain.size());
  if (record == nullptr || name == nullptr || locations == nullptr) return {};
  record->identity = identity;
  record->identity.name = {name, identity.name.size()};
  record->identity.chain = {locations, std::ranges::copy(identity.chain, locations).out};
  record->first_size = first_size;
  record->collision = std::exchange(chain, site);
  count_ = site.id();
  if (identity.kind == SiteIdentity::Kind::kOverflow) ++overflow_count_;
  return site;
}

Site SiteTable::intern(const SiteIdentity& identity, size_t first_size) {
  const Site site = find_or_add(identity, first_size, kPoolLimit);
  return site || count_ + spare_ < kPoolLimit ? site : intern_overflow(identity);
}

Site SiteTable::intern_overflow(const SiteIdentity& identity) {
  SiteIdentity shared;
  shared.kind = SiteIdentity::Kind::kOverflow;
  shared.is_generated = identity.is_generated;
  if (shared.is_generated) shared.name = kGeneratedName;
  SiteIdentity by_first_address = shared;
  by_first_address.chain = identity.chain.first(identity.chain.empty() ? 0 : 1);
  // The last two numbers are kept for the pools of last resort.
  const Site site = find_or_add(by_first_address, kUnknownSize, kSiteCapacity - 2);
  return site ? site : find_or_add(shared, kUnknownSize, kSiteCapacity);
}

}  // namespace cling::site
