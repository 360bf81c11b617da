// Every site that the process has had. Sites are never removed: their pools own addresses.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <span>
#include <string_view>

#include "site/modules.h"
#include "site/site.h"
#include "support/growing_array.h"

namespace cling::site {

inline constexpr size_t kLongestChain = 32;
// Past this many pools, new sites share one overflow pool for each first address.
inline constexpr uint32_t kPoolLimit = 1U << 20;
// Past this many in all, they share a single one. Generated code has overflow pools of its own.
inline constexpr uint32_t kSiteCapacity = kPoolLimit + (1U << 16);
// In place of a first size, for a site that is made before its first allocation.
inline constexpr size_t kUnknownSize = 0;
// The name of an overflow pool for generated code.
inline constexpr std::string_view kGeneratedName = "generated code";

// What makes a site the site that it is. Two are the same only if all of this is.
struct SiteIdentity {
  enum class Kind : uint8_t {
    kChain,       // Return addresses up to one that is no wrapper's.
    kConstant,    // The same, up to a call with a constant size. It serves that size alone.
    kUnresolved,  // The chain ends where a wrapper may still hide its callers.
    kNamed,       // A type or a site from the compiler, or a pool that the program named.
    kOverflow,    // Shared by the sites that came after a limit.
    kEverything,  // The one pool of sites=none.
  };

  Kind kind = Kind::kChain;
  // Whether its outermost call lies outside every module.
  bool is_generated = false;
  // The site whose pool this one divides further, by `tag` or by its chain, if any.
  Site refines;
  // Innermost first. A named site may have the first call that used it, which only describes it.
  std::span<const Location> chain;
  // A compiler's hash or token, the size of a constant site, or a stand-in.
  uint64_t tag = 0;
  // For reports. May be empty.
  std::string_view name;

  std::span<const Location> defining_chain() const {
    return kind == Kind::kNamed ? chain.first(0) : chain;
  }

  bool operator==(const SiteIdentity& other) const {
    return kind == other.kind && is_generated == other.is_generated && refines == other.refines &&
           tag == other.tag && name == other.name &&
           std::ranges::equal(defining_chain(), other.defining_chain());
  }
};

struct SiteRecord {
  SiteIdentity identity;
  // Most sites only ever ask for this size, so it gets slots that fit exactly.
  size_t first_size;
  // The next site in the same hash chain.
  Site collision;
  // The sites that add a tag to this one, as a list that needs no lock to read.
  std::atomic<Site> first_refinement;
  Site next_refinement;
  // What prefix_for() gave, or zero. Under the site lock.
  uint32_t prefix;
};

// One thread at a time may add sites; any may read.
class SiteTable {
 public:
  constexpr explicit SiteTable(uint32_t pool_limit = kPoolLimit)
      : spare_(kPoolLimit - pool_limit) {}

  // Sites are numbered from 1 to count().
  uint32_t count() const { return count_; }
  uint32_t overflow_count() const { return overflow_count_; }
  SiteRecord& operator[](Site site) const { return records_[site.id()]; }

  // The site with this identity, or its overflow pool. No site if the meta-heap is exhausted.
  Site intern(const SiteIdentity& identity, size_t first_size);
  // The pool that `identity` shares once a limit is reached.
  Site intern_overflow(const SiteIdentity& identity);

 private:
  Site find_or_add(const SiteIdentity& identity, size_t first_size, uint32_t limit);
  Site& chain_for(const SiteIdentity& identity) const;
  void spread_chains();

  // How far the limits are lowered. Stored like this so that the table starts as zero bytes.
  uint32_t spare_;
  std::atomic<uint32_t> count_ = 0;
  std::atomic<uint32_t> overflow_count_ = 0;
  GrowingArray<SiteRecord, kSiteCapacity + 1, 32> records_;
  // The heads of the hash chains. Only the thread that adds sites uses them.
  std::span<Site> chains_;
};

}  // namespace cling::site
