#include "heap/huge_pages.h"

#include <algorithm>
#include <array>

#include "heap/address_space.h"
#include "heap/contents.h"
#include "os/pages.h"
#include "os/processor.h"
#include "site/sites.h"
#include "support/hash.h"
#include "support/relaxed.h"

namespace cling::heap {
namespace {

// Smaller ranges are not sampled, and a smaller class says little about this one.
constexpr size_t kSmallestSampledRange = os::kHugePageSize;
constexpr int kClassesThatTell = 12;

struct alignas(uint64_t) Evidence {
  BinKey key;
  uint32_t is_filled = 0;
};

// Any thread changes these tables, and a lost update costs only page faults.
constinit std::array<Relaxed<Evidence>, 512> evidence{};
// A container that grows has a site for each caller that makes it grow, so sites whose chains start
// with the same two calls are a family. These are the classes last found filled, by family.
constinit std::array<Relaxed<BinKey>, 64> last_filled{};

Relaxed<Evidence>& evidence_of(BinKey key) {
  return evidence[hash_step(0, key.bits()) % evidence.size()];
}

uint64_t family_of(Site site) {
  const auto chain = site::sites[site].identity.chain;
  return chain.size() < 2 ? site.id() : hash_step(hash_step(0, chain[0].offset), chain[1].offset);
}

Relaxed<BinKey>& last_filled_of(Site site) {
  return last_filled[family_of(site) % last_filled.size()];
}

bool is_likely_to_be_filled(const Bucket& range) {
  const BinKey kin = last_filled_of(range.site());
  bool follows_kin = false;
  SizeClass size_class = range.key.size_class();
  for (int count = 0; count < kClassesThatTell; ++count, size_class = size_class.previous()) {
    const BinKey key(range.site(), size_class);
    if (const Evidence known = evidence_of(key); known.key == key) return known.is_filled != 0;
    follows_kin |= kin.site() && kin.size_class() == size_class;
  }
  if (!follows_kin || family_of(kin.site()) != family_of(range.site())) return false;
  // Another site's evidence serves for one range.
  last_filled_of(range.site()) = BinKey();
  return true;
}

}  // namespace

bool return_pages(Extent extent) { return os::discard(extent); }

void note_new_range(const Bucket& range, size_t capacity, bool has_pages) {
  if (!has_pages && range.slot_size() >= kSmallestSampledRange && is_likely_to_be_filled(range))
    expect_filling(Extent::at(range.base, std::max(range.slot_size(), capacity)));
}

void sample_range(const Bucket& range) {
  if (range.slot_size() < kSmallestSampledRange || evidence_of(range.key).get().key == range.key)
    return;
  const bool is_filled = looks_filled(Extent::at(range.base, range.slot_size()));
  evidence_of(range.key) = {range.key, is_filled};
  last_filled_of(range.site()) = is_filled ? range.key : BinKey();
}

}  // namespace cling::heap
